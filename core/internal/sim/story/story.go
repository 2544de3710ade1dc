// Package story describes a cluster's life: what is created, scaled and rolled out, and when.
package story

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// The limits of a story. A replay's time grows with its length and its pods.
const (
	// MinLength keeps the means finite, and MaxLength bounds the tail too.
	MinLength     = time.Second
	MaxLength     = 31 * 24 * time.Hour
	MaxBootSpread = 10 * time.Minute
	MaxPods       = 20_000
)

// Story is a cluster's life, from no nodes at all.
type Story struct {
	Name string
	// Events happen within Length. Nothing does in the Tail that follows.
	Length, Tail time.Duration
	// BootSpread is how much later than the earliest a node may become ready.
	BootSpread time.Duration
	Initial    []runtime.Object
	// Events are in order of time.
	Events []Event
}

// Op is what an event does.
type Op string

// The operations of events.
const (
	// Create creates Objects.
	Create Op = "create"
	// Scale sets the Replicas of a Deployment.
	Scale Op = "scale"
	// Roll gives a Deployment's template a Revision, which starts a rollout if it had another.
	Roll Op = "roll"
)

// The annotations of a pod template that a story reads.
const (
	// AnnotationRevision is what Roll sets.
	AnnotationRevision = "bench/revision"
	// AnnotationStartSeconds says how long after its binding a pod is ready.
	AnnotationStartSeconds = "bench/start-seconds"
)

// StartTime returns how long after its binding a pod with those annotations is ready. It is 0 if they
// do not say, or say something that is not valid.
func StartTime(annotations map[string]string) (_ time.Duration, valid bool) {
	seconds, err := strconv.ParseFloat(cmp.Or(annotations[AnnotationStartSeconds], "0"), 64)
	if err == nil && seconds >= 0 && seconds <= MaxLength.Seconds() {
		return time.Duration(seconds * float64(time.Second)), true
	}
	return 0, false
}

// Event is one change. Its Op says which of the other fields it has.
type Event struct {
	At         time.Duration
	Op         Op
	Objects    []runtime.Object
	Deployment types.NamespacedName
	Replicas   int32
	Revision   string
}

// Objects returns all that the story creates, at the start or later.
func (s *Story) Objects() []runtime.Object {
	return slices.Concat(s.Initial, lo.FlatMap(s.Events, func(e Event, _ int) []runtime.Object { return e.Objects }))
}

// Validate checks that the story can be played: it creates only what is simulated, nothing twice, and
// each Deployment before it is changed. The events need not be in order yet, so that a fault can be
// named by its place in a file.
func (s *Story) Validate() field.ErrorList {
	c := checker{exists: map[string]bool{}, replicas: map[types.NamespacedName]int32{}}
	c.create(field.NewPath("initial"), s.Initial)
	order := lo.Range(len(s.Events))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(s.Events[a].At, s.Events[b].At) })
	for _, i := range order {
		e, path := s.Events[i], field.NewPath("events").Index(i)
		if e.At > s.Length {
			c.fail(field.Invalid(path.Child("at"), e.At.Seconds(), fmt.Sprintf("must be within the story's %g seconds", s.Length.Seconds())))
		}
		_, created := c.replicas[e.Deployment]
		switch {
		case e.Op == Create:
			c.create(path.Child("objects"), e.Objects)
		case !created:
			c.fail(field.Invalid(path.Child("deployment"), e.Deployment.String(), "no such Deployment has been created by then"))
		case e.Op == Scale:
			c.scale(path.Child("replicas"), e.Deployment, e.Replicas)
		}
	}
	return c.errs
}

type checker struct {
	errs     field.ErrorList
	exists   map[string]bool
	replicas map[types.NamespacedName]int32
	pods     int64
}

func (c *checker) fail(err *field.Error) { c.errs = append(c.errs, err) }

func (c *checker) create(path *field.Path, objects []runtime.Object) {
	for _, object := range objects {
		meta := object.(metav1.Object)
		name := object.GetObjectKind().GroupVersionKind().Kind + " " + strings.TrimPrefix(meta.GetNamespace()+"/"+meta.GetName(), "/")
		if c.exists[name] {
			c.fail(field.Duplicate(path, name))
		}
		c.exists[name] = true
		switch o := object.(type) {
		case *appsv1.Deployment:
			c.checkTemplate(path, name, &o.Spec.Template)
			if o.Spec.Paused {
				c.fail(field.Forbidden(path, name+": spec.paused is not simulated"))
			}
			c.scale(path, types.NamespacedName{Namespace: o.Namespace, Name: o.Name}, lo.FromPtrOr(o.Spec.Replicas, 1))
		case *appsv1.StatefulSet, *appsv1.ReplicaSet, *batchv1.Job, *batchv1.CronJob, *corev1.ReplicationController, *corev1.Pod:
			c.fail(field.Forbidden(path, name+": only Deployments and DaemonSets can make a story's pods"))
		case *corev1.Node, *v1.NodeClaim:
			c.fail(field.Forbidden(path, name+": a story starts without nodes, and only Dovetail adds them"))
		case *v1beta1.CapacityBuffer:
			c.fail(field.Forbidden(path, name+": buffers are not simulated"))
		case *v1.NodePool:
			if o.Spec.Replicas != nil {
				c.fail(field.Forbidden(path, name+": static pools are not simulated"))
			}
		}
	}
}

func (c *checker) checkTemplate(path *field.Path, name string, template *corev1.PodTemplateSpec) {
	if _, valid := StartTime(template.Annotations); !valid {
		c.fail(field.Invalid(path, template.Annotations[AnnotationStartSeconds], fmt.Sprintf(
			"%s: spec.template.metadata.annotations[%s] must be a number from 0 to %.0f", name, AnnotationStartSeconds, MaxLength.Seconds())))
	}
	if template.Spec.NodeName != "" {
		c.fail(field.Forbidden(path, name+": spec.template.spec.nodeName cannot name a simulated node"))
	}
	if len(template.Spec.SchedulingGates) > 0 {
		c.fail(field.Forbidden(path, name+": nothing in a story removes spec.template.spec.schedulingGates"))
	}
}

func (c *checker) scale(path *field.Path, name types.NamespacedName, replicas int32) {
	within := c.pods <= MaxPods
	c.pods += int64(replicas) - int64(c.replicas[name])
	c.replicas[name] = replicas
	if within && c.pods > MaxPods {
		c.fail(field.Forbidden(path, fmt.Sprintf("Deployment %s brings the story to %d pods; the limit is %d", name, c.pods, MaxPods)))
	}
}
