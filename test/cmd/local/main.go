// Command local is behind make demo, up and down, the events that can be caused in between,
// bench-live and load.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

const exitInterrupted = 130

func main() { os.Exit(run()) }

func run() int {
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	root := &cobra.Command{Use: "local", Short: "Run Dovetail on a local cluster", SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(
		demoCommand(),
		withControllerFlags("up", "Start a cluster in the background", up),
		withControllerFlags("serve", "Run the cluster of up in the foreground", serve),
		command("down", "Stop the cluster that up started", down),
		spotWarningCommand(),
		shortageCommand(),
		newImageCommand(),
		benchCommand(),
		loadCommand(),
	)
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "\nInterrupted. The cluster is stopped.")
		return exitInterrupted
	default:
		fmt.Fprintln(os.Stderr, "Error:", err)
		return 1
	}
}

// command gives a subcommand the directory that holds state and logs.
func command(name, summary string, run func(ctx context.Context, dir string) error) *cobra.Command {
	return &cobra.Command{Use: name, Short: summary, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		root, err := local.Root()
		if err != nil {
			return err
		}
		dir := filepath.Join(root, ".local")
		if err := os.MkdirAll(dir, 0o750); err != nil {
			return err
		}
		return run(cmd.Context(), dir)
	}}
}

// withControllerFlags is command for a subcommand that passes what follows "--" to the controller.
func withControllerFlags(name, summary string, run func(ctx context.Context, dir string, flags []string) error) *cobra.Command {
	var cmd *cobra.Command
	cmd = command(name+" [-- CONTROLLER-FLAG...]", summary, func(ctx context.Context, dir string) error { return run(ctx, dir, cmd.Flags().Args()) })
	cmd.Args = cobra.ArbitraryArgs
	return cmd
}

// poll shows the fleet to done until it is satisfied, the controller ends or the context does.
func poll(ctx context.Context, cluster *local.Cluster, done func(local.Fleet) (bool, error)) error {
	for {
		if err := cluster.Err(); err != nil {
			return err
		}
		if finished, err := done(cluster.Fleet()); finished || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(200 * time.Millisecond):
		}
	}
}
