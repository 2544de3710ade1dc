package provider

import (
	"context"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
)

const (
	// noticePoll is short, since a notice gives only 30 s. It reads the cache, and not Azure.
	noticePoll = time.Second
	// eventLife is how long an Event counts as a notice. Events are kept for an hour, but a node that outlives its notice by this much was not evicted.
	eventLife = 2 * time.Minute
)

// WatchInterruptions goes by the conditions and Events that AKS's agent on a node makes from the VM's own metadata. There is no queue.
func (p *provider) WatchInterruptions(ctx context.Context, report cloudprovider.ReportFunc) {
	events := p.watchPreemptEvents(ctx)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		nodes, err := p.nodes(ctx)
		preempted := recentByNode(events)
		var notices []cloudprovider.Interruption
		for i := range nodes {
			node := &nodes[i]
			deadline, evicting := evictionOf(node, preempted)
			if !evicting || node.DeletionTimestamp != nil {
				continue
			}
			p.refused.Add(map[unavailable.Scope]time.Duration{
				{InstanceType: node.Labels[corev1.LabelInstanceTypeStable], Zone: node.Labels[corev1.LabelTopologyZone], CapacityType: v1.CapacityTypeSpot}: p.client.Scale.Apply(failureTTL),
			})
			notices = append(notices, cloudprovider.Interruption{
				ProviderID: node.Spec.ProviderID, Kind: cloudprovider.Reclaiming, Deadline: deadline,
				Reason: "SpotInterrupted", Message: "Azure is evicting the spot VM", MetricReason: "spot_interrupted",
			})
		}
		if len(notices) > 0 {
			err = report(ctx, notices...)
		}
		if err != nil && ctx.Err() == nil {
			p.warn(err)
		}
	}, noticePoll)
}

// watchPreemptEvents returns a store that holds the PreemptScheduled Events of nodes until ctx ends. Nothing waits for it to
// fill, so conditions are still heeded if Events may not be read.
func (p *provider) watchPreemptEvents(ctx context.Context) cache.Store {
	if p.coreAPI == nil {
		return cache.NewStore(cache.MetaNamespaceKeyFunc)
	}
	// A node has no namespace, so its Events go to the default one.
	source := cache.NewListWatchFromClient(p.coreAPI, "events", corev1.NamespaceDefault, fields.ParseSelectorOrDie("involvedObject.kind=Node,reason=PreemptScheduled"))
	informer := cache.NewSharedInformer(source, &corev1.Event{}, 0)
	go informer.RunWithContext(ctx)
	return informer.GetStore()
}

// recentByNode returns, by the node's name, the time of its last Event within eventLife.
func recentByNode(events cache.Store) map[string]time.Time {
	recent := map[string]time.Time{}
	for _, item := range events.List() {
		event := item.(*corev1.Event)
		node := event.InvolvedObject.Name
		if at := lo.Latest(event.CreationTimestamp.Time, event.LastTimestamp.Time); time.Since(at) < eventLife {
			recent[node] = lo.Latest(recent[node], at)
		}
	}
	return recent
}

// evictionOf reports whether the node has been given notice. The deadline is zero if the notice has no time.
func evictionOf(node *corev1.Node, preempted map[string]time.Time) (deadline time.Time, evicting bool) {
	if condition, found := lo.Find(node.Status.Conditions, isEviction); found {
		if condition.LastTransitionTime.IsZero() {
			return time.Time{}, true
		}
		return condition.LastTransitionTime.Add(spotNotice), true
	}
	// An Event that is older than the node is about an earlier one of its name.
	if at, found := preempted[node.Name]; found && isSpot(node) && !at.Before(node.CreationTimestamp.Time) {
		return at.Add(spotNotice), true
	}
	return time.Time{}, false
}

// isEviction passes over the other scheduled events, such as a freeze or a reboot.
func isEviction(c corev1.NodeCondition) bool {
	return c.Status == corev1.ConditionTrue && (c.Type == "PreemptionScheduled" || c.Type == "VMEventScheduled" && strings.Contains(c.Reason+c.Message, "Preempt"))
}

func (*provider) RepairPolicies() []cloudprovider.RepairPolicy {
	return []cloudprovider.RepairPolicy{
		{Condition: corev1.NodeReady, Status: corev1.ConditionFalse, After: 10 * time.Minute},
		{Condition: corev1.NodeReady, Status: corev1.ConditionUnknown, After: 10 * time.Minute},
		{Condition: v1beta1.AKSDomain + "/NodeHealthy", Status: corev1.ConditionFalse},
	}
}
