package history

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const writeTimeout = 5 * time.Second

// Writer adds to the record. It is safe for concurrent use, and calls that overlap share a write.
type Writer struct {
	// Live reads past every cache.
	Live   client.Reader
	Client client.Writer

	writing sync.Mutex

	mu      sync.Mutex
	unsaved []Entry
	// attempts counts the writes that have begun.
	attempts int
}

// Put adds the entry, in place of any with its ID. No removal depends on the record, so a
// failure is only logged, and the entry goes with the next.
func (w *Writer) Put(ctx context.Context, entry Entry) {
	entry.Time = entry.Time.UTC().Truncate(time.Second)
	w.mu.Lock()
	w.unsaved = append(w.unsaved, entry)
	before := w.attempts
	w.mu.Unlock()

	w.writing.Lock()
	defer w.writing.Unlock()
	w.mu.Lock()
	if w.attempts != before {
		w.mu.Unlock()
		return
	}
	batch := w.unsaved
	w.unsaved, w.attempts = nil, w.attempts+1
	w.mu.Unlock()

	if err := w.write(ctx, batch); err != nil {
		if ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "recording history")
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.unsaved = merge(batch, w.unsaved)
	}
}

func (w *Writer) write(ctx context.Context, batch []Entry) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: Location.Namespace, Name: Location.Name}}
		missing := w.Live.Get(ctx, Location, stored)
		if missing != nil && !apierrors.IsNotFound(missing) {
			return fmt.Errorf("reading ConfigMap %s: %w", Location, missing)
		}
		entries, err := decode(stored)
		if err != nil {
			return err
		}
		stored.Data = map[string]string{dataKey: string(lo.Must(json.Marshal(document{version, merge(entries, batch)})))}
		if missing != nil {
			return w.Client.Create(ctx, stored)
		}
		return w.Client.Update(ctx, stored)
	})
}
