package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

//go:embed demo.yaml
var demoManifests string

const stageTimeout = 2 * time.Minute

type workload struct {
	name     string
	replicas int
	needs    string
}

// stage scales some of the Deployments in demo.yaml.
type stage struct {
	title string
	note  string
	scale []workload
}

// caption says what the stage does, below its title.
func (s stage) caption() []line {
	lines := []line{{plain, s.note}}
	for _, w := range s.scale {
		if w.replicas > 0 {
			lines = append(lines, line{plain, fmt.Sprintf("  %-8s %2d pods: %s", w.name, w.replicas, w.needs)})
		}
	}
	return lines
}

var stages = []stage{
	{"Deploy three services on a cluster with no nodes", "Dovetail chooses instance types and their pods together, by price.", []workload{
		{"frontend", 30, "0.5 CPU, 1 GiB, spread evenly over zones, spot allowed"},
		{"backend", 14, "1 CPU, 3 GiB, x86 only"},
		{"redis", 3, "1 CPU, 12 GiB, at most one to a node"},
	}},
	{"Add batch work", "Only the pods that ask for a GPU pay for one.", []workload{
		{"encode", 12, "2.5 CPUs, 4 GiB, ARM only, spot allowed"},
		{"model", 2, "3 CPUs, 12 GiB, one NVIDIA GPU"},
	}},
	{"The batch work ends, and its nodes go", "Empty nodes go and underused ones are merged, each after a wait, so this takes a minute or so.", []workload{{name: "encode"}, {name: "model"}}},
	{"Scale the services to zero", "Each node is drained, and then its instance terminated.", []workload{{name: "frontend"}, {name: "backend"}, {name: "redis"}}},
}

// startDemoCluster returns a cluster with demo.yaml installed.
func startDemoCluster(ctx context.Context, logDir string, controllerFlags ...string) (*local.Cluster, error) {
	objects, err := local.Decode(strings.NewReader(demoManifests))
	if err != nil {
		return nil, err
	}
	cluster, err := local.Start(ctx, local.Options{
		LogDir: logDir, BootSpread: 6 * time.Second,
		// The address matters if the flags give the metrics or the probes a port.
		ControllerFlags: append([]string{"--listen-address=127.0.0.1"}, controllerFlags...),
	})
	if err != nil {
		return nil, err
	}
	if err := cluster.Create(ctx, objects...); err != nil {
		cluster.Stop()
		return nil, err
	}
	return cluster, nil
}

func demoCommand() *cobra.Command {
	var picture string
	cmd := command("demo", "Watch pending pods get nodes", func(ctx context.Context, dir string) error {
		recorded, err := demo(ctx, dir)
		if err != nil || picture == "" {
			return err
		}
		return os.WriteFile(picture, animate(recorded.frames()), 0o644)
	})
	cmd.Flags().StringVar(&picture, "record", "", "also write the demo's main moments to this file, as an animated SVG")
	return cmd
}

func demo(ctx context.Context, dir string) (recording, error) {
	screen := newScreen(os.Stdout)
	screen.heading("Dovetail on a local cluster")
	fmt.Print(`The Kubernetes control plane and bin/dovetail are real. EC2 and the kubelets are
simulated, with AWS's us-east-1 list prices and invented spot prices. No AWS account is
used. Ctrl-C cleans up.

Starting etcd, kube-apiserver, kube-scheduler, kube-controller-manager and Dovetail...
`)
	logDir := filepath.Join(dir, "demo")
	cluster, err := startDemoCluster(ctx, logDir)
	if err != nil {
		return nil, err
	}
	defer cluster.Stop()

	var recorded recording
	replicas := map[string]int{}
	for i, stage := range stages {
		title := fmt.Sprintf("%d/%d  %s", i+1, len(stages), stage.title)
		screen.heading(title)
		screen.print(stage.caption())
		for _, w := range stage.scale {
			replicas[w.name] = w.replicas
			if err := cluster.Scale(ctx, metav1.NamespaceDefault, w.name, w.replicas); err != nil {
				return nil, err
			}
		}
		moments, err := watchStage(ctx, cluster, screen, lo.Sum(lo.Values(replicas)))
		if err != nil {
			return nil, fmt.Errorf("%w (the logs are in %s)", err, logDir)
		}
		recorded = append(recorded, recordedStage{append([]line{{bold, title}}, stage.caption()...), moments})
	}
	screen.heading("Done: every node has gone")
	fmt.Print(`Next:
  make up                          the same cluster, left running for your own kubectl
  bin/dovetail plan -f MANIFESTS   what your own workloads would launch and cost
`)
	return recorded, nil
}

// watchStage draws the fleet until the pods run and no node is idle, and returns all that it saw.
func watchStage(ctx context.Context, cluster *local.Cluster, screen *screen, pods int) (moments []moment, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, stageTimeout, fmt.Errorf("the cluster has not settled after %s", stageTimeout))
	defer cancel()
	start := time.Now()
	err = poll(ctx, cluster, func(fleet local.Fleet) (bool, error) {
		settled := len(fleet.Running) == pods && len(fleet.Pending) == 0 && len(fleet.Nodes) == len(fleet.Machines) &&
			lo.EveryBy(fleet.Machines, func(m local.Machine) bool { return stateOf(m) == stateReady })
		screen.draw(fleet, time.Since(start), settled)
		moments = append(moments, moment{fleet, time.Since(start)})
		return settled, nil
	})
	return moments, err
}
