package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cli/render"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/status"
)

const (
	// A watch looks again after redrawGap, or after restFactor times as long as its last look took.
	redrawGap  = time.Second
	restFactor = 4

	// The cursor is hidden and long lines are cut, on a screen that is given back afterwards.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
)

// Status returns the command that shows a cluster at a glance.
func Status(provider Provider) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show NodePools, nodes, their fill and price, waiting pods and moves in progress",
		Long: `Show NodePools, nodes, their fill and price, waiting pods, rolls and moves in progress,
buffers, pauses, and the inherited nodes that wait to be repacked.

The cluster of your kubeconfig is read, and nothing is changed. No controller need be
running. Fill is what pods request of what is allocatable.`,
		Example: `  dovetail status --watch
  dovetail status -o json | jq .total.price`,
		Args: cobra.NoArgs,
	}
	f := newFollower(provider)
	f.given = cmd.Flags().Changed
	f.origin = newCatalogOrigin(cmd, provider)
	f.cluster.addFlags(cmd.Flags())
	cmd.Flags().Lookup("live").Hidden, cmd.Flags().Lookup(clientcmd.FlagNamespace).Hidden = true, true
	cmd.Flags().Lookup("kubeconfig").Usage, cmd.Flags().Lookup(clientcmd.FlagContext).Usage = "kubeconfig `file` of the cluster", "kubeconfig context of the cluster"
	f.addDisruptionFlags(cmd)
	f.settings.AddLimits(cmd.Flags())
	output := addChoice(cmd, "output", "o", "format (wide cuts no list short)", "table", "wide", "json")
	watch := cmd.Flags().BoolP("watch", "w", false, "keep it up to date until interrupted; when piped, print it again at each change")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := f.settings.Validate(); err != nil {
			return err
		}
		if f.catalogOf, err = f.origin.open(cmd); err != nil {
			return err
		}
		take := func(ctx context.Context) (*status.Status, error) {
			q, err := f.look(ctx)
			if err != nil {
				return nil, err
			}
			s, err := status.Take(ctx, q.Input)
			if err == nil {
				s.Warnings = q.warnings
			}
			return s, err
		}
		// The first look asks the API server itself, which says at once what is wrong.
		ctx, screen := cmd.Context(), newScreen(cmd.OutOrStdout(), output.value)
		s, err := take(ctx)
		if err != nil {
			return err
		}
		warn(cmd, s.Warnings)
		if !*watch {
			return screen.print(s)
		}
		if err := f.watch(ctx); err != nil {
			return err
		}
		return screen.follow(ctx, s, take)
	}
	return cmd
}

// screen is where a status goes.
type screen struct {
	render.StatusPage
	to   io.Writer
	json bool
	// terminal is nil if to is none.
	terminal *os.File
}

func newScreen(out io.Writer, format string) *screen {
	s := &screen{to: out, json: format == "json", StatusPage: render.StatusPage{Rows: lo.Ternary(format == "wide", 0, render.MaxNodeRows)}}
	if file, ok := out.(*os.File); ok && !s.json && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		s.terminal, s.Bars, s.Colours = file, true, os.Getenv("NO_COLOR") == ""
	}
	return s
}

func (s *screen) print(now *status.Status) error {
	if s.json {
		return writeJSON(s.to, now)
	}
	_, err := io.WriteString(s.to, s.Draw(now))
	return err
}

// follow shows each status until ctx ends.
func (s *screen) follow(ctx context.Context, now *status.Status, take func(context.Context) (*status.Status, error)) (err error) {
	if s.terminal != nil {
		fmt.Fprint(s.to, enterScreen)
		defer fmt.Fprint(s.to, leaveScreen)
	}
	var last []byte
	for rest := redrawGap; ; {
		timeless := *now
		timeless.Time = time.Time{}
		if s.terminal != nil {
			err = s.redraw(now)
		} else if shown := lo.Must(json.Marshal(timeless)); !bytes.Equal(last, shown) {
			last = shown
			if !s.json {
				fmt.Fprintf(s.to, "--- %s\n", now.Time.Format(time.RFC3339))
			}
			err = s.print(now)
		}
		if err != nil || !controllers.Sleep(ctx, rest) {
			return err
		}
		began := time.Now()
		if now, err = take(ctx); err != nil {
			return lo.Ternary(ctx.Err() == nil, err, nil)
		}
		rest = max(redrawGap, restFactor*time.Since(began))
	}
}

// redraw writes over the last drawing line by line, which does not flicker.
func (s *screen) redraw(now *status.Status) error {
	lines := slices.Collect(strings.Lines(s.Draw(now)))
	if _, height, err := term.GetSize(int(s.terminal.Fd())); err == nil && height > 2 && len(lines) >= height {
		lines = append(lines[:height-2], s.Faint("and more than fits the window"))
	}
	_, err := io.WriteString(s.to, "\x1b[H\x1b[K"+strings.Join(lines, "\x1b[K")+"\x1b[J")
	return err
}
