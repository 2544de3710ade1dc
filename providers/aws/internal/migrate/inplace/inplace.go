// Package inplace is `dovetail migrate in-place`, which moves a v1beta1 cluster to v1 and
// replaces no node.
//
// It serves a conversion webhook for as long as it runs. All of its progress is in the cluster,
// and every step can be repeated, so a run that is cut short is finished by the next.
package inplace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/edit"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

// Migration is one run.
type Migration struct {
	// Client reads from the API server, and knows Nodes and CRDs.
	Client client.Client
	// Lease is the controller's, which is held so that none acts meanwhile.
	Lease resourcelock.Interface
	// Listen opens the webhook's port, which the API server reaches at Address.
	Listen  func() (net.Listener, error)
	Address Address
	// Patience is how long a step may go on failing. Settle is how long API servers take to see a changed CRD.
	Patience, Settle time.Duration
	DryRun           bool
	Out              io.Writer
}

func (m *Migration) say(format string, args ...any) { fmt.Fprintf(m.Out, format+"\n", args...) }

// Run returns once only v1 is stored and served.
func (m *Migration) Run(ctx context.Context) error {
	resources, err := m.readResources(ctx)
	if err != nil {
		return err
	}
	if needed, err := m.survey(ctx, resources); err != nil || !needed {
		return err
	}
	if m.DryRun {
		m.say("Nothing stands in the way. Nothing was changed.")
		return nil
	}
	return m.holdingLease(ctx, m.migrate)
}

// survey reports what the migration will do, and whether there is anything. It changes nothing.
func (m *Migration) survey(ctx context.Context, resources []resource) (needed bool, err error) {
	begun := lo.SomeBy(resources, resource.begun)
	if begun && !m.DryRun {
		m.say("Resuming a migration that was interrupted.")
		return true, nil
	}
	var objects []*unstructured.Unstructured
	var faults []error
	for _, r := range resources {
		listed, err := m.list(ctx, r, lo.Ternary(r.storesBeta(), beta, "v1"))
		// Objects of two versions may be stored, with the webhook that read them gone.
		if err != nil && len(r.found.Status.StoredVersions) > 1 && !m.DryRun {
			m.say("The objects will be checked once the webhook is up: %v", err)
			return true, errors.Join(m.checkPods(ctx), m.checkAlphaNodes(ctx))
		} else if err != nil {
			return false, err
		}
		for _, object := range listed {
			for _, note := range older.Convert(edit.Of(object.Object), older.Defaults{}).Notes {
				if text := fmt.Sprintf("%s %s: %s", object.GetKind(), object.GetName(), note.Text); note.Level != older.Fault {
					m.say("%s: %s", note.Level, text)
				} else if r.storesBeta() {
					faults = append(faults, errors.New(text))
				}
			}
			if object.Object, err = older.ToVersion(object.Object, r.final.Spec.Group+"/v1"); err != nil {
				return false, err
			}
		}
		objects = append(objects, listed...)
	}
	p := newPlan(objects, time.Now())
	if !begun && lo.NoneBy(resources, resource.hasBeta) && lo.NoneBy(p.writes, func(it *item) bool { return it.Kind == older.KindPool && it.KubeletPath != nil }) {
		m.say("This cluster stores and serves only v1: there is nothing to migrate.")
		return false, nil
	}
	if len(faults) == 0 {
		faults = append(faults, p.check(ctx))
	}
	if err := errors.Join(append(faults, m.checkPods(ctx), m.checkAlphaNodes(ctx))...); err != nil {
		return false, fmt.Errorf("nothing was changed, since this must be mended first:\n%w", err)
	}
	for _, note := range p.notes {
		m.say("%s: %s", older.Kept, note)
	}
	m.say("%d objects will be stored as v1.", len(p.writes))
	return true, nil
}

func (m *Migration) migrate(ctx context.Context) error {
	// Another run may have held the Lease.
	resources, err := m.readResources(ctx)
	if err != nil {
		return err
	}
	listener, err := m.Listen()
	if err != nil {
		return fmt.Errorf("opening the webhook's port: %w", err)
	}
	defer listener.Close()
	w, err := serveWebhook(listener, m.Address)
	if err != nil {
		return err
	}
	defer w.server.Close()

	m.say("Connecting the conversion webhook.")
	if err = m.enter(ctx, resources, w, connected); err == nil {
		var p *plan
		err = m.retry(ctx, func(ctx context.Context) (err error) {
			p, err = m.plan(ctx, resources)
			return err
		})
		if err == nil {
			err = p.check(ctx)
		}
	}
	if err != nil {
		return errors.Join(err, m.undo(ctx, resources))
	}
	for _, s := range []stage{storing, closing} {
		m.say("%s", lo.Ternary(s == storing, "Storing every object as v1.", "Closing v1beta1."))
		if err := m.enter(ctx, resources, w, s); err != nil {
			return errors.Join(err, errUnfinished)
		}
		// The second pass catches what was written as v1beta1 during the first.
		if err := m.rewrite(ctx, resources, s == storing); err != nil {
			return errors.Join(err, errUnfinished)
		}
	}
	for _, r := range resources {
		if err := m.change(ctx, r, &r.final.Spec, ""); err != nil {
			return errors.Join(err, errUnfinished)
		}
	}
	m.say("Done: only v1 is stored and served, and the webhook is gone from the CRDs.")
	return nil
}

var errUnfinished = errors.New("the migration is unfinished; run it again to resume")

// undo puts back the CRDs of a cluster in which no object has been rewritten.
func (m *Migration) undo(ctx context.Context, resources []resource) error {
	if lo.SomeBy(resources, resource.begun) {
		return errUnfinished
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), m.Patience)
	defer cancel()
	for _, r := range resources {
		if err := m.change(ctx, r, &r.found.Spec, ""); err != nil {
			return errors.Join(err, errUnfinished)
		}
	}
	m.say("The CRDs are as they were.")
	return nil
}

func (m *Migration) plan(ctx context.Context, resources []resource) (*plan, error) {
	var objects []*unstructured.Unstructured
	for _, r := range resources {
		listed, err := m.list(ctx, r, "v1")
		if err != nil {
			return nil, err
		}
		objects = append(objects, listed...)
	}
	return newPlan(objects, time.Now()), nil
}

// rewrite carries out a plan, and after a failure a new one. With all, it also writes the objects
// that do not change, since only a write stores one in the new version.
func (m *Migration) rewrite(ctx context.Context, resources []resource, all bool) error {
	written := map[string]bool{}
	for done := false; !done; {
		err := m.retry(ctx, func(context.Context) error {
			p, err := m.plan(ctx, resources)
			if err != nil {
				return err
			}
			if err := m.updateNodes(ctx, p.moved); err != nil {
				return err
			}
			before := len(written)
			err = m.write(ctx, slices.DeleteFunc(p.writes, func(it *item) bool { return !it.changes() && (!all || written[it.String()]) }), written)
			// Patience runs out only while no progress is made.
			done = err == nil
			if len(written) > before {
				return nil
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *Migration) write(ctx context.Context, items []*item, written map[string]bool) error {
	for _, it := range items {
		if faults := it.Faults(); len(faults) > 0 {
			return fmt.Errorf("%s: %s", it, faults[0].Text)
		}
		var err error
		if it.isNew {
			err = m.Client.Create(ctx, it.result())
		} else if err = m.Client.Update(ctx, it.result()); apierrors.IsNotFound(err) && it.Kind == older.KindClaim {
			continue
		}
		if err != nil {
			return fmt.Errorf("storing %s: %w", it, err)
		}
		written[it.String()] = true
	}
	return nil
}

const retryInterval = 250 * time.Millisecond

// retry returns the last failure once Patience has run out.
func (m *Migration) retry(ctx context.Context, attempt func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, retryInterval, m.Patience, true, func(bounded context.Context) (bool, error) {
		err := attempt(bounded)
		if last == nil || bounded.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if err == nil || ctx.Err() != nil {
		return err
	}
	return lo.Ternary(last != nil, last, err)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
