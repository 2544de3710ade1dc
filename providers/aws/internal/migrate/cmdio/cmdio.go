// Package cmdio is the input and output that `migrate scan` and `migrate nodegroups` share.
package cmdio

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/dovetail-autoscaler/dovetail/core/manifest"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/admission"
)

// Flag adds -f.
func Flag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArrayP("filename", "f", nil, "what to read: a `file`, a directory, or - for standard input; can be repeated")
}

// NoArguments points a bare path to -f.
func NoArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; give each file or directory its own -f", args[0])
	}
	return nil
}

// Read returns every document of the paths, with its faults by Dovetail's CRDs. It gives up when
// the context ends, even while blocked on a read.
func Read(ctx context.Context, paths []string, stdin io.Reader) ([]manifest.Entry, error) {
	select {
	case read := <-lo.Async2(func() ([]manifest.Entry, error) { return admission.Inspect(ctx, paths, stdin) }):
		return read.Unpack()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// WriteJSON prints an indented value.
func WriteJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// OneLine keeps a user's text from breaking a report's layout, or steering a terminal.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune { return lo.Ternary(unicode.IsControl(r), ' ', r) }, text)
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./=:@-]+$`)

// Quote makes text one word of a shell command.
func Quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Step is one thing for the user to do.
type Step struct {
	Text     string   `json:"text"`
	Commands []string `json:"commands,omitempty"`
}

// WriteSteps prints a numbered list.
func WriteSteps(out *strings.Builder, steps []Step) {
	for i, step := range steps {
		fmt.Fprintf(out, "  %d. %s\n", i+1, OneLine(step.Text))
		for _, command := range step.Commands {
			fmt.Fprintf(out, "       %s\n", OneLine(command))
		}
	}
}
