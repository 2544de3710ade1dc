package main

import (
	"context"
	_ "embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

const (
	podsPerNode = 10
	// loadReplicas is the size of every Deployment, so that their number grows with the cluster.
	loadReplicas = 100
	mostNodes    = 5000
	// settleTime outlasts the pool's consolidateAfter and the wait before a move.
	settleTime     = 30 * time.Second
	loadBootSpread = 10 * time.Second
)

//go:embed load.yaml
var loadSetting string

// load measures what the controller itself costs as a cluster grows, rests and shrinks.
type load struct {
	bench
	nodes  int
	window time.Duration
}

func loadCommand() *cobra.Command {
	var l load
	cmd := command("load", "Measure the controller's CPU, memory and calls on a large cluster", l.run)
	cmd.Flags().IntVar(&l.nodes, "nodes", 1000, "about how many nodes to launch, with ten pods each")
	cmd.Flags().DurationVar(&l.window, "window", time.Minute, "how long to measure for when idle, and again when consolidating")
	return cmd
}

func (l *load) run(ctx context.Context, dir string) error {
	if least := 2 * loadReplicas / podsPerNode; l.nodes < least || l.nodes > mostNodes {
		return fmt.Errorf("--nodes is %d; it must be from %d to %d", l.nodes, least, mostNodes)
	}
	address, flags, err := metricsAddress()
	if err != nil {
		return err
	}
	logDir := filepath.Join(dir, "load")
	fmt.Printf("Starting a local cluster for %d nodes; its logs are in %s, and profiles at http://%s/debug/pprof/\n", l.nodes, logDir, address)
	l.cluster, err = local.Start(ctx, local.Options{
		LogDir: logDir, BootSpread: loadBootSpread, Seed: 1,
		ControllerFlags: append(flags, "--enable-profiling"),
	})
	if err != nil {
		return err
	}
	defer l.cluster.Stop()
	ctx, cancel := context.WithTimeoutCause(ctx, storyTimeout, fmt.Errorf("the load has not finished after %s", storyTimeout))
	defer cancel()
	if err := l.cluster.Create(ctx, local.MustDecode(loadSetting)...); err != nil {
		return err
	}

	m := meter{l.cluster, address}
	l.start = time.Now()
	for _, phase := range []lo.Entry[string, func(context.Context) error]{
		{Key: "Scaling up", Value: l.grow},
		{Key: "Settling", Value: l.settle},
		{Key: "Idle", Value: l.rest},
		{Key: "One scrape", Value: func(ctx context.Context) error { return lo.T2(m.scrape(ctx)).B }},
		{Key: "Single pods", Value: l.probe},
		{Key: "Commands", Value: l.timing("status", "doctor", "plan --disrupt --live", "snapshot", "report")},
		{Key: "Consolidating", Value: l.halve},
		{Key: "History", Value: l.timing("history")},
	} {
		used, err := m.measure(ctx, phase.Key, phase.Value)
		if err != nil {
			return err
		}
		fmt.Println(used)
	}
	activity, err := l.cluster.Activity()
	fmt.Printf("In all: %d instances launched, %d of them still running; %d evictions; pods bound, by whom: %v\n",
		len(l.cluster.AWS.Instances()), len(l.cluster.Fleet().Machines), activity.Evictions, activity.Bindings)
	return err
}

func (l *load) workloads() int { return l.nodes * podsPerNode / loadReplicas }

// loadWorkload is one of ten shapes. One Deployment in four is spread over the zones.
func loadWorkload(i int) *appsv1.Deployment {
	name := fmt.Sprint("app-", i)
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	spec := podAsking(fmt.Sprintf("%dm", 245+30*(i%10)), fmt.Sprintf("%dMi", 256+128*(i*3%10)))
	if i%4 == 3 {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selector,
		}}
	}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(loadReplicas)), Selector: selector,
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels}, Spec: spec},
		},
	}
}

func podAsking(cpu, memory string) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "pause", Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)},
	}}}}
}

func (l *load) grow(ctx context.Context) error {
	for i := range l.workloads() {
		if err := l.cluster.Client.Create(ctx, loadWorkload(i)); err != nil {
			return err
		}
	}
	_, err := l.watch(ctx, func(fleet local.Fleet, quiet time.Duration) (bool, error) {
		return len(fleet.Running) >= l.workloads()*loadReplicas, lo.Ternary(quiet > stallTimeout, errStalled, nil)
	})
	return err
}

// settle gives up on a fleet that keeps moving. The progress lines then show it moving while idle.
func (l *load) settle(ctx context.Context) error {
	ends := time.Now().Add(settleTime + l.window)
	_, err := l.watch(ctx, func(_ local.Fleet, quiet time.Duration) (bool, error) {
		return quiet >= settleTime || time.Now().After(ends), nil
	})
	return err
}

func (l *load) rest(ctx context.Context) error {
	ends := time.Now().Add(l.window)
	_, err := l.watch(ctx, func(local.Fleet, time.Duration) (bool, error) { return time.Now().After(ends), nil })
	return err
}

// timing returns a phase that runs each command against the cluster, and prints how long it took.
func (l *load) timing(commands ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, command := range commands {
			began := time.Now()
			if printed, err := l.cluster.Command(ctx, "", strings.Fields(command)...); err != nil {
				return fmt.Errorf("%w\n%s", err, printed)
			}
			fmt.Printf("dovetail %s: %.2f s\n", command, time.Since(began).Seconds())
		}
		return nil
	}
}

// halve empties every second Deployment, and gives consolidation the window once those pods have gone.
func (l *load) halve(ctx context.Context) error {
	for i := 0; i < l.workloads(); i += 2 {
		if err := l.cluster.Scale(ctx, metav1.NamespaceDefault, loadWorkload(i).Name, 0); err != nil {
			return err
		}
	}
	_, err := l.watch(ctx, func(fleet local.Fleet, _ time.Duration) (bool, error) {
		return len(fleet.Running) <= l.workloads()/2*loadReplicas+probes, nil
	})
	if err != nil {
		return err
	}
	return l.rest(ctx)
}

const (
	probes = 5
	// batchIdle is the controller's default, and so how long after a lone pod is refused its batch closes.
	batchIdle = time.Second
)

// probe adds pods one at a time that each need a new node, and prints how long each waited for its claim.
func (l *load) probe(ctx context.Context) error {
	var delays []time.Duration
	for i := range probes {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint("probe-", i)}, Spec: podAsking("3700m", "1Gi")}
		delay, err := l.cluster.TimeToClaim(ctx, pod)
		if err != nil {
			return err
		}
		delays = append(delays, (delay - batchIdle).Round(time.Millisecond))
	}
	slices.Sort(delays)
	fmt.Println("From the close of a batch to its claim:", delays)
	return nil
}
