package convert

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/google/renameio/v2"
	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

// parallelWrites hides the time that a disk takes to sync each file.
const parallelWrites = 16

func printDiff(out io.Writer, files []*file) error {
	for _, f := range files {
		if !f.changed() {
			continue
		}
		// Document by document, since the library's search for a short diff is shallow.
		var before strings.Builder
		var edits []udiff.Edit
		for _, d := range f.documents {
			old := d.asSaved(d.text)
			for _, e := range udiff.Lines(old, d.asSaved(d.result)) {
				edits = append(edits, udiff.Edit{Start: before.Len() + e.Start, End: before.Len() + e.End, New: e.New})
			}
			before.WriteString(old)
		}
		name := filepath.ToSlash(filepath.Clean(f.name))
		diff, err := udiff.ToUnified(name, name, before.String(), edits, udiff.DefaultContextLines)
		if err == nil {
			_, err = io.WriteString(out, diff)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// write replaces no file until the successors of all are on disk, since settings move between
// files. What came from standard input goes to out.
func write(out io.Writer, files []*file) error {
	stream, fromStdin := lo.Find(files, func(f *file) bool { return f.name == stdinName })
	changed := lo.Filter(files, func(f *file, _ int) bool { return f != stream && f.changed() })
	// Classes go first: after a crash, kubelet settings are then in two places and not in none.
	classes, others := lo.FilterReject(changed, func(f *file, _ int) bool {
		return lo.SomeBy(f.documents, func(d *document) bool {
			return lo.SomeBy(d.objects, func(o *object) bool { return o.Kind == older.KindClass })
		})
	})
	changed = slices.Concat(classes, others)

	pending := make([]*renameio.PendingFile, len(changed))
	defer func() {
		for _, successor := range lo.Compact(pending) {
			_ = successor.Cleanup()
		}
	}()
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for i, f := range changed {
		group.Go(func() (err error) {
			if pending[i], err = f.stage(); err != nil {
				return fmt.Errorf("%s: %w; no file was changed", f.name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, successor := range pending {
		if err := successor.CloseAtomicallyReplace(); err != nil {
			return fmt.Errorf("%s: %w; %d files before it were changed", changed[i].name, err, i)
		}
	}
	if !fromStdin {
		return nil
	}
	text, err := stream.converted()
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

func (f *file) stage() (*renameio.PendingFile, error) {
	if f.real == "" {
		return nil, errors.New("it is not a regular file, so it cannot be replaced")
	}
	text, err := f.converted()
	if err != nil {
		return nil, err
	}
	if now, err := os.ReadFile(f.real); err != nil || !bytes.Equal(now, f.original) {
		return nil, errors.New("it has changed since it was read")
	}
	successor, err := renameio.NewPendingFile(f.real, renameio.WithTempDir(filepath.Dir(f.real)), renameio.WithExistingPermissions())
	if err != nil {
		return nil, err
	}
	_, err = successor.Write(text)
	return successor, errors.Join(err, successor.Sync())
}
