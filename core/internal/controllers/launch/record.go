package launch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const recordVersion = 1

// storedRecord is the value of model.AnnotationLaunch.
type storedRecord struct {
	Version int `json:"version"`
	cloudprovider.LaunchRecord
}

var (
	errDeleting   = errors.New("the NodeClaim is being deleted")
	errSuperseded = errors.New("another launch was recorded on the NodeClaim")
)

// Unresolved returns the NodeClaim's recorded launch while its outcome is unknown, or nil.
func Unresolved(claim *v1.NodeClaim) (*cloudprovider.LaunchRecord, error) {
	text, recorded := claim.Annotations[model.AnnotationLaunch]
	if !recorded || claim.Status.ProviderID != "" {
		return nil, nil
	}
	var stored storedRecord
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return nil, fmt.Errorf("reading annotation %s of NodeClaim %s: %w", model.AnnotationLaunch, claim.Name, err)
	}
	if stored.Version != recordVersion {
		return nil, fmt.Errorf("annotation %s of NodeClaim %s has version %d, and this release reads %d", model.AnnotationLaunch, claim.Name, stored.Version, recordVersion)
	}
	return &stored.LaunchRecord, nil
}

// recorder stores one attempt's launch records. A provider may call it from any goroutine.
type recorder struct {
	cluster *cluster.Cluster

	mu    sync.Mutex
	claim *v1.NodeClaim
}

// record replaces only the record that this attempt knows of, and starts no launch for a
// NodeClaim that is being deleted.
func (r *recorder) record(ctx context.Context, record *cloudprovider.LaunchRecord) error {
	text, err := json.Marshal(storedRecord{Version: recordVersion, LaunchRecord: lo.FromPtr(record)})
	if err != nil {
		return fmt.Errorf("encoding the launch record: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.claim.Annotations[model.AnnotationLaunch]
	var refusal error
	written, err := cluster.Patch(ctx, r.cluster, r.claim, func(claim *v1.NodeClaim) {
		switch {
		case claim.Status.ProviderID != "" || claim.Annotations[model.AnnotationLaunch] != known:
			refusal = errSuperseded
		case record == nil:
			delete(claim.Annotations, model.AnnotationLaunch)
		case claim.DeletionTimestamp != nil:
			refusal = errDeleting
		default:
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, model.AnnotationLaunch, string(text))
		}
	})
	if err := errors.Join(err, refusal); err != nil {
		return fmt.Errorf("recording the launch: %w", err)
	}
	r.claim = written
	return nil
}
