// Package sandbox runs the simulated provider's controller on a control plane of its own.
package sandbox

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/core/testenv"
)

//go:embed sandbox.yaml
var objects string

const welcome = `The sandbox is running. Ctrl-C discards it. In another terminal, try:

  export KUBECONFIG=%q
  kubectl scale deployment web --replicas 30
  kubectl get nodeclaims --watch
  kubectl edit configmap sim-market -n kube-system                               # shortages and prices
  kubectl patch simnodeclass default --type merge -p '{"spec":{"image":"new"}}'  # drift

The controller's log follows.
`

// WithUp adds the command "up" to the definition.
func WithUp(definition app.Definition) app.Definition {
	definition.Commands = append(definition.Commands, &cobra.Command{
		Use:   "up",
		Short: "Run the controller on a local control plane with simulated kubelets, until interrupted",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return up(cmd, definition) },
	})
	return definition
}

func up(cmd *cobra.Command, definition app.Definition) error {
	ctx := cmd.Context()
	log.SetLogger(klog.Background())
	crds := append(apis.CRDs(apis.Options{WellKnown: definition.Labels.WellKnown, RestrictedDomains: definition.Labels.RestrictedDomains}), definition.CRDs()...)
	cluster, err := testenv.Start(ctx, testenv.Options{CRDs: crds, Scheduler: true, ControllerManager: true})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	if _, err := cluster.StartKubelets(ctx, testenv.KubeletOptions{Adopt: func(*corev1.Node) bool { return true }}); err != nil {
		return err
	}
	if err := populate(ctx, cluster); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), welcome, cluster.Kubeconfig)

	// If this process is killed, its API server goes too, and the controller exits with its Lease.
	controller := exec.CommandContext(ctx, self, "--metrics-port=0", "--health-probe-port=0")
	controller.Env = append(os.Environ(), "KUBECONFIG="+cluster.Kubeconfig)
	controller.Stdout, controller.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
	controller.Cancel, controller.WaitDelay = func() error { return controller.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	if err := controller.Run(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("the controller stopped: %w", err)
	}
	return nil
}

func populate(ctx context.Context, cluster *testenv.Cluster) error {
	kube, err := client.New(cluster.Config, client.Options{})
	if err != nil {
		return err
	}
	for document := range strings.SplitSeq(objects, "\n---\n") {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), object); err != nil {
			return err
		}
		if err := kube.Create(ctx, object); err != nil {
			return fmt.Errorf("creating %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}
