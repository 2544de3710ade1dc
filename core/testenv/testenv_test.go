package testenv_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
)

const ownerVariable = "TESTENV_PLAY_OWNER"

func TestTestenv(t *testing.T) {
	if os.Getenv(ownerVariable) != "" {
		cluster, err := testenv.Start(t.Context(), testenv.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer cluster.Stop()
		fmt.Println(strings.TrimPrefix(cluster.Config.Host, "https://"), cluster.Kubeconfig)
		time.Sleep(time.Minute)
		return
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "testenv")
}

var _ = Describe("Start", func() {
	It("says what to run when the programs are missing", func(ctx context.Context) {
		GinkgoT().Chdir(GinkgoT().TempDir())
		GinkgoT().Setenv("PATH", "")
		GinkgoT().Setenv("DOVETAIL_TOOLS", "")
		Expect(testenv.Start(ctx, testenv.Options{})).Error().To(MatchError(MatchRegexp("etcd.*make tools")))
	})

	It("quotes the log of a program that fails", func(ctx context.Context) {
		tools := GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(tools, "etcd"), []byte("#!/bin/sh\necho disk is full\nexit 3\n"), 0o700)).To(Succeed())
		GinkgoT().Setenv("DOVETAIL_TOOLS", tools)
		Expect(testenv.Start(ctx, testenv.Options{})).Error().To(MatchError(MatchRegexp(`(?s)etcd ended \(exit status 3\).*disk is full`)))
	})

	It("leaves no server or data behind when its caller is killed", func(ctx context.Context) {
		owner := exec.CommandContext(ctx, os.Args[0], "-test.run=TestTestenv")
		owner.Env = append(os.Environ(), ownerVariable+"=1")
		output, err := owner.StdoutPipe()
		Expect(err).NotTo(HaveOccurred())
		Expect(owner.Start()).To(Succeed())
		line, err := bufio.NewReader(output).ReadString('\n')
		Expect(err).NotTo(HaveOccurred())
		address, kubeconfig, _ := strings.Cut(strings.TrimSpace(line), " ")
		dial := func() error {
			connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			if err != nil {
				return err
			}
			return connection.Close()
		}
		Expect(dial()).To(Succeed())

		Expect(owner.Process.Kill()).To(Succeed())
		Expect(owner.Wait()).NotTo(Succeed())
		Eventually(dial).ShouldNot(Succeed())
		Eventually(filepath.Dir).WithArguments(kubeconfig).ShouldNot(BeADirectory())
	})
})
