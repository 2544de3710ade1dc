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
	// told holds what core has taken of the notices that still stand, by provider ID.
	told := map[string]cloudprovider.InterruptionKind{}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		nodes, err := p.nodes(ctx)
		preempted, standing := recentByNode(events), map[string]cloudprovider.InterruptionKind{}
		var news []cloudprovider.Interruption
		for i := range nodes {
			node := &nodes[i]
			notice, given := noticeOf(node, preempted)
			if !given {
				continue
			}
			standing[notice.ProviderID] = notice.Kind
			// Core passes over an eviction that matches no NodeClaim yet, so that is repeated until the node is being deleted.
			repeat := notice.Kind == cloudprovider.Reclaiming && node.DeletionTimestamp == nil
			if kind, known := told[notice.ProviderID]; known && kind == notice.Kind && !repeat {
				continue
			}
			p.refused.Add(map[unavailable.Scope]time.Duration{
				{InstanceType: node.Labels[corev1.LabelInstanceTypeStable], Zone: node.Labels[corev1.LabelTopologyZone], CapacityType: v1.CapacityTypeSpot}: p.client.Scale.Apply(failureTTL),
			})
			news = append(news, notice)
		}
		if len(news) > 0 {
			err = report(ctx, news...)
		}
		if err == nil {
			told = standing
		} else if ctx.Err() == nil {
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
		if at := lo.Latest(event.CreationTimestamp.Time, event.LastTimestamp.Time); time.Since(at) < eventLife && !isAdvisory(event.Message) {
			recent[node] = lo.Latest(recent[node], at)
		}
	}
	return recent
}

// noticeOf returns what AKS has said of the node's eviction, if anything.
func noticeOf(node *corev1.Node, preempted map[string]time.Time) (cloudprovider.Interruption, bool) {
	eviction := cloudprovider.Interruption{
		ProviderID: node.Spec.ProviderID, Kind: cloudprovider.Reclaiming,
		Reason: "SpotInterrupted", Message: "Azure is evicting the spot VM", MetricReason: "spot_interrupted",
	}
	conditions := lo.Filter(node.Status.Conditions, func(c corev1.NodeCondition, _ int) bool { return isEviction(c) })
	if certain, found := lo.Find(conditions, func(c corev1.NodeCondition) bool { return !isAdvisory(c.Reason + c.Message) }); found {
		if !certain.LastTransitionTime.IsZero() {
			eviction.Deadline = certain.LastTransitionTime.Add(spotNotice)
		}
		return eviction, true
	}
	// An Event that is older than the node is about an earlier one of its name.
	if at, found := preempted[node.Name]; found && isSpot(node) && !at.Before(node.CreationTimestamp.Time) {
		eviction.Deadline = at.Add(spotNotice)
		return eviction, true
	}
	return cloudprovider.Interruption{
		ProviderID: node.Spec.ProviderID, Kind: cloudprovider.AtRisk,
		Reason: "SpotRebalanceRecommendation", Message: "Azure may evict the spot VM soon",
	}, len(conditions) > 0
}

// isAdvisory tells a rebalance recommendation, which AKS reports under the names of an eviction though none may follow.
func isAdvisory(text string) bool { return strings.Contains(text, "Rebalance") }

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
