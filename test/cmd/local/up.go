package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

func up(ctx context.Context, dir string, flags []string) error {
	running, err := runningSettings(dir)
	switch {
	case errors.Is(err, errNoCluster):
		if err := startInBackground(ctx, dir, flags); err != nil {
			return err
		}
	case err != nil:
		return err
	case !slices.Equal(running.ControllerFlags, flags):
		return fmt.Errorf("the local cluster is already running with other flags (%s); to change them, first run: make down",
			cmp.Or(strings.Join(running.ControllerFlags, " "), "none"))
	default:
		fmt.Println("The local cluster is already running.")
	}
	env, err := os.ReadFile(filepath.Join(dir, envFile))
	if err != nil {
		return err
	}
	fmt.Printf(`
%s
That is in .local/env. The cluster has two NodePools, and some Deployments with no replicas. Try:

  . .local/env
  kubectl scale deployment frontend --replicas 30
  dovetail status --watch

Then cause trouble with make spot-warning, make shortage or make new-image.
Dovetail's log is .local/up/dovetail.log. Stop the cluster with: make down
`, env)
	return nil
}

func startInBackground(ctx context.Context, dir string, flags []string) error {
	if err := local.CheckFlags(ctx, flags); err != nil {
		return err
	}
	fmt.Println("Starting a local cluster, with EC2 simulated...")
	if err := removeState(dir); err != nil { // left by one that was killed
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(dir, "up.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	server := exec.CommandContext(context.WithoutCancel(ctx), self, append([]string{"serve", "--"}, flags...)...)
	server.Stdout, server.Stderr, server.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	if err := server.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Wait() }()
	for {
		select {
		case <-ended:
			said, _ := os.ReadFile(log.Name())
			return fmt.Errorf("the cluster did not start:\n%s", said)
		case <-ctx.Done():
			_ = server.Process.Signal(syscall.SIGTERM)
			<-ended
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
			if isReady(dir) {
				return nil
			}
		}
	}
}

func down(ctx context.Context, dir string) error {
	pid, err := holder(dir)
	if err != nil {
		return err
	}
	if pid == 0 {
		fmt.Println("No local cluster is running.")
		return removeState(dir)
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("stopping process %d: %w", pid, err)
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		pid, err := holder(dir)
		return pid == 0, err
	})
	if err != nil {
		return fmt.Errorf("waiting for process %d to end: %w", pid, err)
	}
	fmt.Println("The local cluster is stopped, and its data removed.")
	return nil
}
