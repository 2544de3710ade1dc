package local

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
)

const (
	// Release is the Helm release that [Start] installs.
	Release = "dovetail"
	// Namespace holds every release.
	Namespace = metav1.NamespaceSystem
)

// Helm runs Helm at the top of the repository, with no cluster and none of the user's settings.
func Helm(ctx context.Context, args ...string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	tools, err := ToolsDir()
	helm := filepath.Join(tools, "helm")
	if err == nil {
		_, err = os.Stat(helm)
	}
	if err != nil {
		return "", fmt.Errorf("run `make tools` first: %w", err)
	}
	cmd := exec.CommandContext(ctx, helm, args...)
	cmd.Dir, cmd.Env = root, []string{"KUBECONFIG=" + os.DevNull, "HOME=" + filepath.Join(root, ".local", "helm")}
	printed, err := collect(cmd, nil)
	return string(printed), err
}

// Helm runs Helm against the cluster as an administrator, in [Namespace].
func (c *Cluster) Helm(ctx context.Context, args ...string) (string, error) {
	return Helm(ctx, slices.Concat(args, []string{"--kubeconfig=" + c.Kubeconfig, "--namespace=" + Namespace})...)
}

// InstallChart installs or upgrades a release of charts/dovetail, whose pod
// [Cluster.StartController] imitates from then on. It has no replicas, since simulated kubelets
// run no containers.
func (c *Cluster) InstallChart(ctx context.Context, release string, helmArgs ...string) error {
	return c.installAWS(ctx, release, "charts/dovetail", helmArgs)
}

func (c *Cluster) installAWS(ctx context.Context, release, chart string, helmArgs []string) error {
	return c.install(ctx, release, chart, append([]string{"--skip-crds", "--set=settings.interruptionQueue=" + awssim.QueueName}, helmArgs...))
}

func (c *Cluster) install(ctx context.Context, release, chart string, helmArgs []string) error {
	_, err := c.Helm(ctx, slices.Concat([]string{
		"upgrade", "--install", release, chart, "--set=replicas=0",
		"--set=controller.image.repository=registry.example/dovetail", "--set=settings.clusterName=" + ClusterName,
	}, helmArgs)...)
	if err != nil {
		return err
	}
	return c.UseRelease(ctx, release)
}

// UseRelease makes [Cluster.StartController] imitate the pod of a release that is installed.
func (c *Cluster) UseRelease(ctx context.Context, release string) error {
	pod, err := c.PodOf(ctx, release)
	if err == nil {
		c.pod = pod
	}
	return err
}
