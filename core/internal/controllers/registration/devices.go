package registration

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	// devicePoll is how often a starting node's devices are looked for.
	devicePoll = 3 * time.Second
	// deviceRefresh is how often the DeviceClasses, and an initialized node's devices, are read again.
	deviceRefresh = time.Minute
)

// Devices writes model.AnnotationDevices on the nodes whose requested resources are served by
// dynamic resource allocation. It polls, and only for such nodes: a watch would stop start-up
// where the API is not served, and would hold every device of the cluster in memory.
type Devices struct {
	Cluster *cluster.Cluster

	mu      sync.Mutex
	classes []resourcev1.DeviceClass
	readAt  time.Time
}

// Register adds the controller to the manager.
func (d *Devices) Register(mgr manager.Manager) error {
	return controllers.Queue{
		Name: "nodeclaim.devices", Kind: "NodeClaim", Workers: 4, Reconcile: d.reconcile,
		Keys: func(change cluster.Change) []string { return controllers.ClaimKeys(d.Cluster, change) },
	}.Register(mgr, d.Cluster)
}

func (d *Devices) reconcile(ctx context.Context, name string) (time.Duration, error) {
	claim := d.Cluster.Claim(name)
	if claim == nil || claim.DeletionTimestamp != nil {
		return 0, nil
	}
	node := d.Cluster.Node(claim.Status.NodeName)
	if node == nil || !model.NodeReady(node) {
		return 0, nil
	}
	unlisted := lo.Filter(lo.Keys(claim.Spec.Resources.Requests), func(name corev1.ResourceName, _ int) bool {
		requested, listed := claim.Spec.Resources.Requests[name], node.Status.Allocatable[name]
		return strings.Contains(string(name), "/") && !requested.IsZero() && listed.IsZero()
	})
	if len(unlisted) == 0 {
		return 0, nil
	}
	devices, err := d.count(ctx, claim, node, unlisted)
	if err != nil {
		return 0, err
	}
	_, err = cluster.Patch(ctx, d.Cluster, node, func(node *corev1.Node) {
		delete(node.Annotations, model.AnnotationDevices)
		if len(devices) > 0 {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, model.AnnotationDevices, string(lo.Must(json.Marshal(devices))))
		}
	})
	return lo.Ternary(conditions.OfClaim(claim).IsTrue(v1.ConditionInitialized), deviceRefresh, devicePoll), err
}

// count returns how many of each of the resources the node's drivers serve, leaving out those with none.
func (d *Devices) count(ctx context.Context, claim *v1.NodeClaim, node *corev1.Node, names []corev1.ResourceName) (model.Resources, error) {
	classes, err := d.deviceClasses(ctx)
	if err != nil {
		return nil, err
	}
	devices := model.Resources{}
	for _, name := range names {
		class := servingClass(classes, name)
		if class == nil {
			continue
		}
		var list resourcev1.ResourceSliceList
		if err := d.Cluster.Live().List(ctx, &list, client.MatchingFields{resourcev1.ResourceSliceSelectorNodeName: node.Name}); err != nil {
			return nil, fmt.Errorf("listing the ResourceSlices of Node %s: %w", node.Name, err)
		}
		// A driver may also publish partitions of its devices, which the class does not select.
		if count := min(published(class, list.Items), model.Amount(name, claim.Status.Capacity[name])); count > 0 {
			devices[name] = count
		}
	}
	return devices, nil
}

// deviceClasses returns none before Kubernetes 1.34, which does not serve them.
func (d *Devices) deviceClasses(ctx context.Context) ([]resourcev1.DeviceClass, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.readAt) >= deviceRefresh {
		var list resourcev1.DeviceClassList
		if err := d.Cluster.Live().List(ctx, &list); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("listing DeviceClasses: %w", err)
		}
		d.classes, d.readAt = list.Items, time.Now()
	}
	return d.classes, nil
}

// servingClass returns the class that serves requests for the extended resource, or nil. Of two
// that name it, kube-scheduler takes the newer, and then the first by name.
func servingClass(classes []resourcev1.DeviceClass, name corev1.ResourceName) *resourcev1.DeviceClass {
	serving := lo.Filter(lo.ToSlicePtr(classes), func(class *resourcev1.DeviceClass, _ int) bool {
		return lo.FromPtr(class.Spec.ExtendedResourceName) == string(name) || resourcev1.ResourceDeviceClassPrefix+class.Name == string(name)
	})
	return lo.MaxBy(serving, func(a, b *resourcev1.DeviceClass) bool {
		if a.CreationTimestamp.Equal(&b.CreationTimestamp) {
			return a.Name < b.Name
		}
		return a.CreationTimestamp.After(b.CreationTimestamp.Time)
	})
}

// driverTest matches `device.driver == "gpu.nvidia.com"`, with which a class's selector picks its driver.
var driverTest = regexp.MustCompile(`device\.driver\s*==\s*['"]([^'"]+)['"]`)

// published counts the devices in the complete pools of the class's drivers, among one node's
// slices. Selectors are not evaluated: a class that names no driver is taken to accept any.
func published(class *resourcev1.DeviceClass, onNode []resourcev1.ResourceSlice) (count int64) {
	var drivers []string
	for _, selector := range class.Spec.Selectors {
		for _, match := range driverTest.FindAllStringSubmatch(lo.FromPtr(selector.CEL).Expression, -1) {
			drivers = append(drivers, match[1])
		}
	}
	pools := lo.GroupBy(onNode, func(s resourcev1.ResourceSlice) [2]string { return [2]string{s.Spec.Driver, s.Spec.Pool.Name} })
	for _, pool := range pools {
		newest := lo.MaxBy(pool, func(a, b resourcev1.ResourceSlice) bool { return a.Spec.Pool.Generation > b.Spec.Pool.Generation }).Spec
		current := lo.Filter(pool, func(s resourcev1.ResourceSlice, _ int) bool { return s.Spec.Pool.Generation == newest.Pool.Generation })
		complete := int64(len(current)) >= newest.Pool.ResourceSliceCount
		if complete && (len(drivers) == 0 || slices.Contains(drivers, newest.Driver)) {
			count += lo.SumBy(current, func(s resourcev1.ResourceSlice) int64 { return int64(len(s.Spec.Devices)) })
		}
	}
	return count
}
