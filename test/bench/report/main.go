// Command report measures `dovetail report` on a made-up cluster of managed node groups, dumped as
// kubectl would dump it. It can also keep the dump, or take the README's picture of the page.
// Run it from the repository's root.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

type options struct {
	binary, format, keep, picture string
	nodes                         int
	seed                          uint64
}

func main() {
	var o options
	flag.StringVar(&o.binary, "binary", "bin/dovetail", "the program to measure")
	flag.IntVar(&o.nodes, "nodes", 2000, "nodes in the cluster, with 30 pods to each")
	flag.Uint64Var(&o.seed, "seed", 1, "seed of the workloads")
	flag.StringVar(&o.format, "format", "json", "json or yaml")
	flag.StringVar(&o.keep, "keep", "", "only write the dump, to this file")
	flag.StringVar(&o.picture, "picture", "", "write a PNG of the page's top to this file; needs chromium")
	flag.Parse()
	if err := run(context.Background(), o, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "report:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, flags []string) error {
	if o.keep != "" {
		return writeDump(o.keep, o.format, newCluster(o.nodes, o.seed))
	}
	scratch, err := os.MkdirTemp("", "dovetail-report-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	dump, page := filepath.Join(scratch, "dump"), filepath.Join(scratch, "report.html")
	if err := writeDump(dump, o.format, newCluster(o.nodes, o.seed)); err != nil {
		return err
	}
	info, err := os.Stat(dump)
	if err != nil {
		return err
	}

	cmd := exec.CommandContext(ctx, o.binary, append([]string{"report", "-f", dump, "-o", "json", "--html", page}, flags...)...)
	cmd.Stderr = os.Stderr
	began := time.Now()
	out, err := cmd.Output()
	if err != nil {
		return err
	}
	var r struct {
		CurrentCost, SettledCost, Bound float64
		Method                          string
	}
	if err := json.Unmarshal(out, &r); err != nil {
		return err
	}
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak <<= 10
	}
	fmt.Printf("%d nodes, %d MiB of %s: %.1f s, %.1f CPU-s, %d MiB; $%.2f now, $%.2f settled (%s), bound $%.2f\n",
		o.nodes, info.Size()>>20, o.format, time.Since(began).Seconds(), (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(),
		peak>>20, r.CurrentCost, r.SettledCost, r.Method, r.Bound)
	if o.picture == "" {
		return nil
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
		"--user-data-dir=" + filepath.Join(scratch, "profile"), "--hide-scrollbars", "--window-size=1160,920", "--screenshot=" + o.picture,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	return exec.CommandContext(ctx, "chromium", append(args, "file://"+page)...).Run()
}
