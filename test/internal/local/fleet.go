package local

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
)

// Fleet is the cluster at one moment, as the simulator and the API server see it. Nothing in it
// is the controller's own account. Its objects are shared, and must not be changed.
type Fleet struct {
	// Machines are the live instances, oldest first.
	Machines []Machine
	// Nodes may outlast their instances.
	Nodes []*corev1.Node
	// Running, Pending and Failed leave out daemon pods, and pods that are being deleted.
	Running, Pending, Failed []*corev1.Pod
	// WaitingDaemons counts daemon pods that are not bound.
	WaitingDaemons int
}

// Machine is an instance and what runs on it.
type Machine struct {
	awssim.Instance
	// Node is nil until the instance registers.
	Node *corev1.Node
	// Pods are bound to the node and have not ended. Daemon pods are included.
	Pods []*corev1.Pod
}

// Cost is the instances' price in dollars an hour, without disks.
func (f Fleet) Cost() float64 {
	return lo.SumBy(f.Machines, func(m Machine) float64 { return m.Price })
}

// IsDaemon reports whether a DaemonSet owns the pod.
func IsDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

func (c *Cluster) watch(ctx, life context.Context, kube kubernetes.Interface) error {
	c.watches = informers.NewSharedInformerFactory(kube, 0)
	c.watches.Core().V1().Nodes().Informer()
	c.availability, c.lives = newAvailability(), newLives()
	handler := onPodChange(func(pod *corev1.Pod, gone bool) {
		c.availability.observe(pod, gone)
		c.lives.observe(pod, gone, time.Now())
	})
	if _, err := c.watches.Core().V1().Pods().Informer().AddEventHandler(handler); err != nil {
		return err
	}
	c.watches.Start(life.Done())
	c.watches.WaitForCacheSync(ctx.Done())
	return ctx.Err()
}

// onPodChange passes on each version of a pod, and says of its last that it is gone.
func onPodChange(observe func(pod *corev1.Pod, gone bool)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { observe(object.(*corev1.Pod), false) },
		UpdateFunc: func(oldObject, object any) {
			old, pod := oldObject.(*corev1.Pod), object.(*corev1.Pod)
			if old.UID != pod.UID {
				observe(old, true)
			}
			observe(pod, false)
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			observe(object.(*corev1.Pod), true)
		},
	}
}

// Nodes reads from a watch. They are shared, and must not be changed.
func (c *Cluster) Nodes() []*corev1.Node {
	// Listing everything from a cache cannot fail.
	return lo.Must(c.watches.Core().V1().Nodes().Lister().List(labels.Everything()))
}

// Fleet reads from watches, so it is cheap to poll and may lag a write by a moment.
func (c *Cluster) Fleet() Fleet {
	fleet := Fleet{Nodes: c.Nodes()}
	nodes := lo.KeyBy(fleet.Nodes, func(node *corev1.Node) string { return node.Name })
	bound := map[string][]*corev1.Pod{}
	for _, pod := range lo.Must(c.watches.Core().V1().Pods().Lister().List(labels.Everything())) {
		if pod.Status.Phase == corev1.PodPending || pod.Status.Phase == corev1.PodRunning {
			bound[pod.Spec.NodeName] = append(bound[pod.Spec.NodeName], pod)
		}
		switch {
		case pod.DeletionTimestamp != nil:
		case IsDaemon(pod):
			if pod.Spec.NodeName == "" {
				fleet.WaitingDaemons++
			}
		case pod.Status.Phase == corev1.PodRunning:
			fleet.Running = append(fleet.Running, pod)
		case pod.Status.Phase == corev1.PodPending:
			fleet.Pending = append(fleet.Pending, pod)
		case pod.Status.Phase == corev1.PodFailed:
			fleet.Failed = append(fleet.Failed, pod)
		}
	}
	for _, instance := range slices.DeleteFunc(c.AWS.Instances(), func(i awssim.Instance) bool { return !i.Live() }) {
		fleet.Machines = append(fleet.Machines, Machine{instance, nodes[instance.NodeName], bound[instance.NodeName]})
	}
	return fleet
}

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    resources: [{group: "", resources: [pods/eviction, pods/binding]}]
`

// Activity is counted from the API server's audit log.
type Activity struct {
	// Evictions and Refusals are calls of the Eviction API that were granted, and that a PDB refused.
	Evictions, Refusals int
	// Bindings counts pods bound, by the client's user agent.
	Bindings map[string]int
}

// Activity covers the time since the cluster started.
func (c *Cluster) Activity() (Activity, error) {
	activity := Activity{Bindings: map[string]int{}}
	file, err := os.Open(filepath.Join(c.logDir, "audit.log"))
	if err != nil {
		return activity, err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); ; {
		var event struct {
			UserAgent      string
			ObjectRef      struct{ Subresource string }
			ResponseStatus struct{ Code int }
		}
		// The last line may be half written.
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return activity, nil
		} else if err != nil {
			return activity, err
		}
		granted, eviction := event.ResponseStatus.Code < http.StatusMultipleChoices, event.ObjectRef.Subresource == "eviction"
		switch {
		case granted && eviction:
			activity.Evictions++
		case granted:
			activity.Bindings[event.UserAgent]++
		case eviction && event.ResponseStatus.Code == http.StatusTooManyRequests:
			activity.Refusals++
		}
	}
}
