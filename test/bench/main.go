// Command bench measures `dovetail plan` on each scenario: cost, distance from the bound,
// nodes, resilience, and the whole command's time and peak memory. Run it from the repository's root.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
)

type options struct {
	binary, dir, catalog, only string
	runs                       int
}

func main() {
	var o options
	flag.StringVar(&o.binary, "binary", "bin/dovetail", "the program to measure")
	flag.StringVar(&o.dir, "dir", "test/bench/scenarios", "directory of scenarios")
	flag.StringVar(&o.catalog, "catalog", "", "catalogue file (default the built-in one)")
	flag.StringVar(&o.only, "only", "", "regular expression that picks scenarios by name")
	flag.IntVar(&o.runs, "runs", 3, "runs of each scenario; the median time and the highest memory are shown")
	flag.Parse()
	if err := run(context.Background(), o, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, out io.Writer) error {
	only, err := regexp.Compile(o.only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	scratch, err := os.MkdirTemp("", "dovetail-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	scenarios, err := prepare(o.dir, scratch)
	if err != nil {
		return err
	}

	var flags []string
	catalog := "built in, with disks"
	if o.catalog != "" {
		flags, catalog = []string{"--catalog", o.catalog}, o.catalog
	}
	fmt.Fprintf(out, "Scenarios: %s. Catalogue: %s. %d CPUs.\n\n", o.dir, catalog, runtime.NumCPU())
	fmt.Fprintf(out, "%-15s %6s %10s %10s %6s %6s  %-26s %10s %7s %11s %12s %8s %7s %8s\n", "SCENARIO", "PODS", "$/HOUR", "BOUND", "GAP", "NODES", "LARGEST NODE",
		"REPLICATED", "STACKED", "IN ONE ZONE", "FULLEST NODE", "COREMARK", "TIME", "MEMORY")
	for _, s := range scenarios {
		if !only.MatchString(s.name) {
			continue
		}
		var (
			last  *outcome
			times []time.Duration
			peak  int64
		)
		for range max(o.runs, 1) {
			if last, err = runPlan(ctx, o.binary, append([]string{"-f", s.path}, flags...)...); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			times, peak = append(times, last.elapsed), max(peak, last.peakBytes)
		}
		slices.Sort(times)
		text, err := os.ReadFile(s.path)
		if err != nil {
			return err
		}
		workloads, err := readWorkloads(bytes.NewReader(text))
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		r := resilienceOf(last.Nodes, workloads)
		fmt.Fprintf(out, "%-15s %6d %10.3f %10.3f %5.1f%% %6d  %-26s %10d %7d %11d %12d %8d %6.2fs %4d MiB", s.name, last.placed(), last.Cost, last.Bound,
			100*last.gap(), len(last.Nodes), last.largest(), r.replicated, r.stacked, r.inOneZone, r.fullestNode, r.coreMark,
			times[len(times)/2].Seconds(), peak>>20)
		if n := last.unplaced(); n > 0 {
			fmt.Fprintf(out, "  %d PODS UNPLACED", n)
		}
		fmt.Fprintln(out)
	}
	return nil
}

// outcome is one run of `dovetail plan -o json`.
type outcome struct {
	Nodes    []plannedNode
	Unplaced []struct {
		Workload, Reason string
		Count            int
	}
	Cost, Bound float64

	output    []byte
	stderr    string
	status    int
	elapsed   time.Duration
	peakBytes int64
}

type plannedNode struct {
	NodePool, InstanceType, Zone, CapacityType string

	CPUSpeed    float64
	Pods        map[string]int
	Labels      map[string]string
	Allocatable corev1.ResourceList
}

func runPlan(ctx context.Context, binary string, args ...string) (*outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, append([]string{"plan", "-o", "json"}, args...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	err := cmd.Run()
	o := &outcome{elapsed: time.Since(start), output: stdout.Bytes(), stderr: stderr.String(), status: cmd.ProcessState.ExitCode()}
	if err != nil && o.status != 2 {
		return nil, fmt.Errorf("%w\n%s", err, o.stderr)
	}
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		o.peakBytes = usage.Maxrss
		// Only macOS counts in bytes.
		if runtime.GOOS != "darwin" {
			o.peakBytes <<= 10
		}
	}
	if err := json.Unmarshal(o.output, o); err != nil {
		return nil, fmt.Errorf("reading the plan: %w\n%s", err, o.stderr)
	}
	return o, nil
}

func (o *outcome) gap() float64 {
	if o.Bound == 0 {
		return 0
	}
	return o.Cost/o.Bound - 1
}

func (o *outcome) placed() (n int) {
	for _, node := range o.Nodes {
		for _, count := range node.Pods {
			n += count
		}
	}
	return n
}

func (o *outcome) unplaced() (n int) {
	for _, u := range o.Unplaced {
		n += u.Count
	}
	return n
}

// largest describes the node with the most CPUs.
func (o *outcome) largest() string {
	name, most := "-", int64(0)
	for _, node := range o.Nodes {
		if cpus := node.Allocatable.Cpu().Value(); cpus > most {
			name, most = fmt.Sprintf("%s (%d CPUs)", node.InstanceType, cpus), cpus
		}
	}
	return name
}
