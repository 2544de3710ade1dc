package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

var _ = Describe("A story", func() {
	const createWeb = `{"at": 25, "op": "create", "objects": [{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": 4}}]}`
	read := func(events string) (*story, error) {
		path := filepath.Join(GinkgoT().TempDir(), "story.json")
		Expect(os.WriteFile(path, fmt.Appendf(nil, `{"seconds": 80, "tailSeconds": 20, "events": [%s], "initial": [
			{"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "default"}},
			{"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "default"}}]}`, events), 0o600)).To(Succeed())
		return readStory(path)
	}
	replicas := func(objects []*unstructured.Unstructured) int64 {
		return lo.SumBy(ofKind(objects, "Deployment"), replicasOf)
	}

	It("is planned as it stands at each moment, its tail included, whatever the order of its events", func() {
		s, err := read(`{"at": 75, "op": "scale", "deployment": "web", "replicas": 12}, {"at": 50, "op": "roll", "deployment": "web", "revision": 2}, ` + createWeb)
		Expect(err).NotTo(HaveOccurred())
		dollarAPod := func(objects []*unstructured.Unstructured) (local.Plan, error) {
			return local.Plan{Cost: float64(replicas(objects))}, nil
		}
		Expect(meanPlannedCost(s, dollarAPod)).To(Equal(0*0.25 + 4*0.5 + 12*0.25))
		Expect(replicas(s.Events[0].Objects)).To(BeEquivalentTo(4), "the objects to create must stay as they were read")
	})

	It("has no planned cost if a plan fails", func() {
		failure := errors.New("no plan")
		fail := func([]*unstructured.Unstructured) (local.Plan, error) { return local.Plan{}, failure }
		Expect(meanPlannedCost(lo.Must(read(createWeb)), fail)).Error().To(MatchError(failure))
	})

	DescribeTable("is refused", func(event, complaint string) {
		Expect(read(createWeb + "," + event)).Error().To(MatchError(ContainSubstring(complaint)))
	},
		Entry("for an unknown op", `{"at": 30, "op": "drop", "deployment": "web"}`, "at 30 s"),
		Entry("for a Deployment that is not there yet", `{"at": 10, "op": "scale", "deployment": "web", "replicas": 1}`, "at 10 s"),
		Entry("for a scale without replicas", `{"at": 30, "op": "scale", "deployment": "web"}`, "at 30 s"),
		Entry("for a roll without a revision", `{"at": 30, "op": "roll", "deployment": "web"}`, "at 30 s"),
		Entry("for a null object", `{"at": 30, "op": "create", "objects": [null]}`, "at 30 s"),
		Entry("for an event in its tail", `{"at": 90, "op": "scale", "deployment": "web", "replicas": 1}`, "after the story's 80 s"),
	)

	DescribeTable("of the benchmark is read", func(name string, length time.Duration, services int) {
		s, err := readStory(filepath.Join("..", "..", "bench", "stories", name+".json"))
		Expect(err).NotTo(HaveOccurred())
		Expect(s.length()).To(BeNumerically(">=", length))
		Expect(ofKind(lo.Must(s.wantedAt(s.length())), "Deployment")).To(HaveLen(services))
	},
		EntryDescription("%[1]s"),
		Entry(nil, "churn", 12*time.Minute, 25),
		Entry(nil, "slow-churn", 36*time.Minute, 25),
		Entry(nil, "day", 24*time.Hour, 60),
		Entry(nil, "spiky-day", 24*time.Hour, 60),
	)
})

var _ = Describe("A replay of 100 seconds", func() {
	at := func(second int) time.Time { return time.Unix(1000+int64(second), 0) }
	whole := period{at(0), at(100)}

	DescribeTable("bills an instance at $4 an hour", func(launched, terminated time.Time, cost float64, launches int) {
		Expect(measure(whole, []awssim.Instance{{Price: 4, Launched: launched, Terminated: terminated}}, nil, nil)).
			To(Equal(replayResult{Seconds: 100, MeanCost: cost, Launches: launches}))
	},
		Entry("from its launch to its end", at(10), at(35), 1.0, 1),
		Entry("to the story's end if it still runs", at(50), time.Time{}, 2.0, 1),
		Entry("no further if it ends later", at(50), at(101), 2.0, 1),
		Entry("from the start if it was there before", at(-10), at(25), 1.0, 0),
		Entry("not at all if it is launched later", at(101), time.Time{}, 0.0, 0),
	)

	DescribeTable("counts a pod", func(pod local.PodLife, share, waited float64, evictions int) {
		Expect(measure(whole, nil, []local.PodLife{pod, pod}, nil)).
			To(Equal(replayResult{Seconds: 100, MeanPods: 2 * share, PendingSeconds: 2 * waited, Evictions: 2 * evictions}))
	},
		Entry("as waiting until it is bound", local.PodLife{Created: at(50), Bound: at(57)}, 0.5, 7.0, 0),
		Entry("as waiting until it is deleted unbound", local.PodLife{Created: at(10), Ended: at(20)}, 0.1, 10.0, 0),
		Entry("as waiting to the end if it is not bound by then", local.PodLife{Created: at(90), Bound: at(102)}, 0.1, 10.0, 0),
		Entry("as evicted", local.PodLife{Created: at(0), Bound: at(0), Ended: at(30), Evicted: true}, 0.3, 0.0, 1),
		Entry("as not evicted if that came later", local.PodLife{Created: at(0), Bound: at(0), Ended: at(101), Evicted: true}, 1.0, 0.0, 0),
	)

	It("counts the outages that an eviction began within it", func() {
		outages := []local.Outage{{Start: at(5), Evicted: true}, {Start: at(6)}, {Start: at(101), Evicted: true}}
		Expect(measure(whole, nil, nil, outages).Outages).To(Equal(1))
	})
})
