// Package manual_test runs the commands of the README and the guides, as they are written, on the local cluster.
package manual_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

func TestManual(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "The manual's commands")
}

var (
	root       = lo.Must(local.Root())
	shellBlock = regexp.MustCompile("(?ms)^ *```sh\n(.*?)^ *```")
	makeTarget = regexp.MustCompile(`^make ([a-z-]+)`)
)

func read(path string) string { return string(lo.Must(os.ReadFile(path))) }

func commandsOf(page string) (commands []string) {
	for _, block := range shellBlock.FindAllStringSubmatch(read(page), -1) {
		for line := range strings.Lines(block[1]) {
			commands = append(commands, strings.TrimSpace(line))
		}
	}
	return commands
}

// promised is what the pages tell their readers to look for, by the start of a command.
var promised = map[string]string{
	"dovetail plan -f examples/buffer.yaml":                `\(buffer\)`,
	"dovetail plan -f examples/general.yaml --commitments": `Covered:`,
	"dovetail plan -f examples/job.yaml":                   `(?m)^batch `,
	"dovetail plan -f examples/spot.yaml":                  `one spot pool .* none`,
	"dovetail plan -f examples/statefulset.yaml":           `one node +1 on .* none\n +one zone +1 in .* none`,
	"dovetail explain pod inference":                       `g\w+\.\w*large`,
	"dovetail status":                                      `^\d+ nodes?, \d+ pods, 0 pending`,
	"kubectl get nodeclaims -o wide":                       `ami-`,
}

var _ = Describe("The commands work as written in", Ordered, ContinueOnFailure, func() {
	var (
		dir          string
		env          []string
		placeholders *strings.Replacer
	)
	BeforeAll(func(ctx context.Context) {
		cluster, err := local.Start(ctx, local.Options{LogDir: local.LogDir("manual")})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(cluster.Stop)
		Expect(cluster.Create(ctx, local.MustDecode(read(filepath.Join(root, "examples", "no-burstable.yaml")))...)).To(Succeed())
		Eventually(cluster.Fleet, time.Minute).Should(And(HaveField("Running", Not(BeEmpty())), HaveField("Pending", BeEmpty())))
		pod := cluster.Fleet().Running[0]
		placeholders = strings.NewReplacer(" POD", " "+pod.Name, " NAMESPACE", " "+pod.Namespace, " NODE", " "+pod.Spec.NodeName)

		// The commands see the top of the repository, but the files that they write go elsewhere.
		dir = GinkgoT().TempDir()
		for _, folder := range []string{"bin", "examples", "test"} {
			Expect(os.Symlink(filepath.Join(root, folder), filepath.Join(dir, folder))).To(Succeed())
		}
		tools := lo.Must(local.ToolsDir())
		env = append(cluster.AccountEnv(), "HOME="+dir, "PATH="+filepath.Join(root, "bin")+":"+tools,
			"KUBECONFIG="+cluster.Kubeconfig, "CLUSTER_NAME="+local.ClusterName, "INTERRUPTION_QUEUE="+awssim.QueueName)
	})

	pages := append(lo.Must(filepath.Glob(filepath.Join(root, "docs", "guides", "*.md"))), filepath.Join(root, "README.md"))
	for _, page := range pages {
		It(filepath.Base(page), func(ctx context.Context) {
			Expect(commandsOf(page)).NotTo(BeEmpty())
			for _, command := range commandsOf(page) {
				// A target may start a cluster of its own, or these very tests.
				if target := makeTarget.FindStringSubmatch(command); target != nil {
					Expect(read(filepath.Join(root, "Makefile"))).To(ContainSubstring("\n" + target[1] + ":"))
					continue
				}
				shell := exec.CommandContext(ctx, "/bin/sh", "-c", placeholders.Replace(command))
				shell.Dir, shell.Env, shell.Stderr = dir, env, GinkgoWriter
				printed, err := shell.Output()
				Expect(err).NotTo(HaveOccurred(), "%s\n%s", command, printed)
				for start, pattern := range promised {
					if strings.HasPrefix(command, start) {
						Expect(string(printed)).To(MatchRegexp(pattern), command)
					}
				}
			}
		})
	}

	It("each page that a promise here is about", func() {
		commands := lo.FlatMap(pages, func(page string, _ int) []string { return commandsOf(page) })
		for start := range promised {
			Expect(commands).To(ContainElement(HavePrefix(start)))
		}
	})
})
