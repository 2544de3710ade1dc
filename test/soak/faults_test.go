package soak_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/test/internal/observer"
)

// fault starts some trouble. What ends it is left to later, so that troubles overlap.
type fault struct {
	name  string
	begin func(ctx context.Context, s *soak)
}

// schedule returns every fault in a random order. Nodes that are lost use up the budgets, so
// the first faults spare them, and meet the controller in the middle of its moves.
func schedule(random *rand.Rand) []fault {
	all := slices.Concat(mishaps, losses)
	for _, part := range [][]fault{all[:len(mishaps)], all[len(all)/2:]} {
		random.Shuffle(len(part), func(i, j int) { part[i], part[j] = part[j], part[i] })
	}
	return all
}

var killInLaunch = fault{"the leader is killed while the cloud holds its replies", func(ctx context.Context, s *soak) {
	release, before := s.cloud.holdLaunchReplies(), s.cloud.launchCalls()
	s.grow(ctx)
	s.later(0, func() {
		// Other faults may keep the launch from coming, and then the kill is a plain one.
		err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 15*time.Second, false, func(context.Context) (bool, error) {
			return s.cloud.launchCalls() > before, nil
		})
		if err == nil {
			s.hits.killsInLaunch.Add(1)
		}
		s.leader().end((*testenv.Process).Kill)
		release()
	})
}}

// retireNodes waits until the observer is sure that the controller knows of the pods.
var retireNodes = fault{"a user deletes every Node", func(ctx context.Context, s *soak) {
	time.Sleep(staleness + beat)
	for _, m := range s.machines(func(m machine) bool { return m.Node != nil }, 100) {
		s.remove(ctx, m.Node)
	}
}}

var driftUnderWork = fault{"every node drifts again, under work that outlasts the run", func(ctx context.Context, s *soak) {
	s.submitWork(ctx, "long", time.Hour)
	time.Sleep(2 * beat)
	s.revise(ctx, 3)
}}

var mishaps = []fault{
	killInLaunch,
	{"the leader is killed among the writes of its next move", func(_ context.Context, s *soak) {
		s.wire.ambush.Store(newAmbush("dovetail.sh/move", s.random.Int32N(20)))
	}},
	{"the leader steps down", func(_ context.Context, s *soak) { s.leader().end((*testenv.Process).Terminate) }},
	{"the API server restarts", func(ctx context.Context, s *soak) { Expect(s.cluster.RestartAPIServer(ctx)).To(Succeed()) }},
	{"watches go stale", func(ctx context.Context, s *soak) {
		s.grow(ctx)
		s.later(1500*time.Millisecond, func() { s.wire.stalledUntil.Store(time.Now().Add(8 * time.Second).UnixNano()) })
	}},
	{"watches break, and lists fail halfway", func(_ context.Context, s *soak) {
		s.wire.cutLists.Store(4)
		s.wire.dropWatches()
		s.later(10*time.Second, func() { s.wire.cutLists.Store(0) })
	}},
	{"the API server's replies are lost", func(ctx context.Context, s *soak) {
		s.wire.lostReplies.Store(8)
		s.grow(ctx)
		s.later(10*time.Second, func() { s.wire.lostReplies.Store(0) })
	}},
	{"the cloud throttles", func(_ context.Context, s *soak) { s.later(10*time.Second, s.cloud.throttle()) }},
	{"the cloud fails", func(_ context.Context, s *soak) { s.later(10*time.Second, s.cloud.fail()) }},
	{"the cloud's replies are lost, and its reads lag", func(ctx context.Context, s *soak) {
		mend := s.cloud.loseReplies()
		s.grow(ctx)
		s.later(12*time.Second, mend)
	}},
	{"the cloud lists no instances, and then its lists break off, while a node is NotReady", func(ctx context.Context, s *soak) {
		s.later(7*time.Second, s.silenceNode(ctx))
		mend := s.cloud.emptyLists()
		s.later(7*time.Second, func() {
			mend()
			s.later(7*time.Second, s.cloud.breakLists())
		})
	}},
}

var losses = []fault{
	{"a zone fails", func(_ context.Context, s *soak) {
		zone := tested.zones[s.random.IntN(len(tested.zones))]
		s.later(10*time.Second, s.cloud.sellOut(zone))
		for _, m := range s.machines(func(m machine) bool { return m.Zone == zone }, 100) {
			s.observer.Taken(m.ID, time.Now())
			s.cloud.reclaim(m)
		}
	}},
	{"a wave of spot instances is taken back", func(ctx context.Context, s *soak) {
		for _, m := range s.machines(func(m machine) bool { return m.Spot }, 4) {
			s.observer.Taken(m.ID, time.Now().Add(notice))
			s.cloud.warn(ctx, m)
			s.later(notice, func() { s.cloud.reclaim(m) })
		}
	}},
	{"nodes never join", func(ctx context.Context, s *soak) {
		s.cloud.strand(2)
		s.grow(ctx)
		s.later(10*time.Second, func() { s.cloud.strand(0) })
	}},
	{"a user deletes a Node and a claim", func(ctx context.Context, s *soak) {
		for i, m := range s.machines(func(m machine) bool { return m.Node != nil }, 2) {
			if i == 0 {
				s.remove(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.NodeName}})
			} else if owners := m.Node.OwnerReferences; len(owners) > 0 {
				s.remove(ctx, decode(`{"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": %q}}`, owners[0].Name))
			}
		}
	}},
	{"a user deletes a class and its pool, and makes them again", func(ctx context.Context, s *soak) {
		s.remove(ctx, tested.class("capped"))
		s.later(2*time.Second, func() {
			s.remove(ctx, poolNamed("capped"))
			s.insist(ctx, func() error { return s.cluster.Client.Create(ctx, poolNamed("capped")) })
			// The class stays until the old pool's nodes have gone.
			Eventually(func() error { return s.cluster.Client.Create(ctx, tested.class("capped")) }, patience, time.Second).Should(Succeed())
		})
	}},
}

func (s *soak) leader() *replica { return s.controllers[s.wire.leader.Load()] }

// grow makes sure that the controller has something to launch while a fault lasts.
func (s *soak) grow(ctx context.Context) {
	s.scale(ctx, giant, s.replicas[giant.name]+2)
}

// silenceNode makes the oldest node NotReady while its instance runs on, until mend is called.
func (s *soak) silenceNode(ctx context.Context) (mend func()) {
	oldest := lo.MinBy(s.machines(func(m machine) bool {
		return m.Node != nil && m.Node.Labels["karpenter.sh/initialized"] == "true"
	}, 100),
		func(a, b machine) bool { return a.Launched.Before(b.Launched) })
	if oldest.Node == nil {
		return func() {}
	}
	report := func(ready corev1.ConditionStatus) {
		s.insist(ctx, func() error {
			_, err := s.kube.CoreV1().Nodes().PatchStatus(ctx, oldest.NodeName, fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":%q}]}}`, ready))
			return client.IgnoreNotFound(err)
		})
	}
	report(corev1.ConditionFalse)
	return func() {
		report(corev1.ConditionTrue)
		// kube-controller-manager has marked its pods unready, and the simulated kubelet reports each only once.
		s.insist(ctx, func() error {
			return s.kube.CoreV1().Pods("default").DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "spec.nodeName=" + oldest.NodeName})
		})
	}
}

// machines draws at most that many of the cluster's machines that pass the test.
func (s *soak) machines(test func(machine) bool, most int) []machine {
	nodes := lo.KeyBy(s.cluster.Nodes(), func(node *corev1.Node) string { return node.Name })
	found := lo.FilterMap(s.cloud.instances(), func(i observer.Instance, _ int) (machine, bool) {
		m := machine{i, nodes[i.NodeName]}
		return m, ours(i) && !i.Ended && test(m)
	})
	s.draws.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] })
	return found[:min(most, len(found))]
}

func (s *soak) remove(ctx context.Context, object client.Object) {
	s.insist(ctx, func() error {
		err := s.cluster.Client.Delete(ctx, object)
		return lo.Ternary(apierrors.IsNotFound(err), nil, err)
	})
}

func ours(instance observer.Instance) bool { return instance.Tags[foreignTag] == "" }
