package lifecycle_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

func TestLifecycle(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Lifecycle")
}

var now = podtest.Now

type edit = podtest.Edit

const timeout, none = lifecycle.DefaultSuccessorTimeout, time.Duration(0)

// pod started an hour ago, and is not ready.
func pod(name string, edits ...edit) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}}
	p.Status.StartTime = new(metav1.NewTime(now.Add(-time.Hour)))
	for _, edit := range edits {
		edit(p)
	}
	return p
}

func ownedBy(apiVersion, kind string) edit {
	return func(p *corev1.Pod) { p.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind}} }
}

// stopping was deleted with ten minutes' grace, which ends after left.
func stopping(left time.Duration) edit {
	return func(p *corev1.Pod) {
		p.DeletionTimestamp, p.DeletionGracePeriodSeconds = new(metav1.NewTime(now.Add(left))), new(int64(600))
	}
}

func tolerating(toleration corev1.Toleration) edit {
	return func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{toleration} }
}

func finished(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }

func critical(p *corev1.Pod) { p.Spec.PriorityClassName = "system-node-critical" }

var daemon, static = ownedBy("apps/v1", "DaemonSet"), ownedBy("v1", "Node")

func pdb(allowed int32, spec policyv1.PodDisruptionBudgetSpec) policyv1.PodDisruptionBudget {
	spec.Selector = &metav1.LabelSelector{}
	return policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "guard"}, Spec: spec, Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	}
}

func garbled(matchLabels map[string]string) policyv1.PodDisruptionBudget {
	budget := pdb(1, policyv1.PodDisruptionBudgetSpec{})
	budget.Spec.Selector = &metav1.LabelSelector{
		MatchLabels: matchLabels, MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: metav1.LabelSelectorOpIn, Values: []string{"a b"}}},
	}
	return budget
}

func released(p *corev1.Pod) {
	podtest.Annotated(model.AnnotationReleased, model.Release{Hash: "abc", Owner: p.OwnerReferences[0]}.Encode())(p)
	p.Labels, p.OwnerReferences = nil, nil
}

func web(i int, edits ...edit) *corev1.Pod {
	return pod(fmt.Sprint("web-", i), append([]edit{podtest.OfDeployment("web"), podtest.Ready}, edits...)...)
}

var toleratesAll = tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists})

func endsIn(key string, left time.Duration) map[string]string {
	return map[string]string{key: now.Add(left).Format(time.RFC3339)}
}

func claimWith(kinds ...string) *v1.NodeClaim {
	claim := &v1.NodeClaim{}
	for _, kind := range kinds {
		claim.Status.Conditions = append(claim.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(now)})
	}
	return claim
}

func aged(age time.Duration, expireAfter, gracePeriod v1.Span) *v1.NodeClaim {
	claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now.Add(-age))}}
	claim.Spec.ExpireAfter, claim.Spec.TerminationGracePeriod = expireAfter, gracePeriod
	return claim
}

func condition(kind string, status metav1.ConditionStatus, ago time.Duration) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Message: "timed out", LastTransitionTime: metav1.NewTime(now.Add(-ago))}
}

// code is "" for no reason.
func code(r *lifecycle.Reason) lifecycle.Code { return lo.FromPtr(r).Code }
