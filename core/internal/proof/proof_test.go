package proof_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/proof"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

func TestProof(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "proof")
}

// trial is a cluster with its plan.
type trial struct {
	cluster *proof.Cluster
	plan    *provision.Plan
}

func try(c *proof.Cluster) trial { return trial{c, c.Plan(c.State(c.Objects()))} }

func (t trial) judge(holds property) (*proof.Outcome, error) {
	o, err := t.cluster.Read(t.plan)
	if err != nil {
		return o, err
	}
	return o, holds(t.cluster, t.plan, o)
}

// trials plans once for each seed, however many properties ask.
func trials(size proof.Size, seeds []int, changes ...func(*proof.Cluster)) func() []trial {
	return sync.OnceValue(func() []trial {
		return lo.Map(seeds, func(seed, _ int) trial {
			var t trial
			c := proof.Generate(seed, size)
			for _, change := range changes {
				change(c)
			}
			Expect(func() { t = try(c) }).NotTo(Panic(), "seed %d", seed)
			return t
		})
	})
}

var (
	// The listed seeds meet rare cases: the order of seating (84, 133), a NodeClaim that could add a
	// domain to a spread (85), minValues against several terms or a spread (139, 186, 589, 738),
	// and a daemon that selects on a custom label (1316).
	small       = trials(proof.Small, proof.Seeds(35, 84, 85, 133, 139, 186, 589, 738))
	tiny        = trials(proof.Tiny, proof.Seeds(120, 1316))
	tinyByPrice = trials(proof.TinyByPrice, proof.Seeds(150))
	careful     = trials(proof.Small, proof.Seeds(20), withAims)
	orderly     = trials(withoutFeatures(proof.Small, []string{"nodes", "priorities", "volumes"}), proof.Seeds(15))

	// The search with aims may also meet one more preference or affinity term, which no budget limits.
	carefulByPrice = trials(withoutFeatures(proof.Small, proof.TinyByPrice.Without), proof.Seeds(20), withAims)
)

func fails(err error) bool { return err != nil && !errors.Is(err, errVacuous) }

// These are the shares of clusters that may miss a guarantee, and an aim.
const always, seldom = 0.0, 0.03

// These are the shares of clusters of which a property must say something. Each is a little under
// what the generator gives, so that a property cannot pass because its cases have dwindled away.
const most, many, some = 2.0 / 3, 1.0 / 3, 0.125

// minMeaningful is two standard deviations under the share of so many clusters. It asks for 22 of 42
// if most should be meaningful, and for none of a single seed that is being repeated.
func minMeaningful(clusters int, share float64) float64 {
	mean := float64(clusters) * share
	return mean - 2*math.Sqrt(mean*(1-share))
}

var _ = DescribeTable("On generated clusters",
	func(holds property, trials func() []trial, mayMiss, meaningful float64) {
		var missed []*proof.Cluster
		checked := 0
		for _, t := range trials() {
			_, err := t.judge(holds)
			if !errors.Is(err, errVacuous) {
				checked++
			}
			if fails(err) {
				missed = append(missed, t.cluster)
				line, _, _ := strings.Cut(err.Error(), "\n")
				GinkgoWriter.Printf("seed %d: %.150s\n", t.cluster.Seed, line)
			}
		}
		AddReportEntry("misses", fmt.Sprintf("%d of %d meaningful cases, among %d", len(missed), checked, len(trials())))
		Expect(checked).To(BeNumerically(">=", minMeaningful(len(trials()), meaningful)),
			"the property says something of too few of the %d clusters, so the generator or the planner has stopped making its cases", len(trials()))
		// Two standard deviations keep a short run from failing by chance when plans change.
		if expected := mayMiss * float64(checked); float64(len(missed)) <= expected+2*math.Sqrt(expected) {
			return
		}
		least := missed[0].Shrink(func(c *proof.Cluster) bool {
			_, err := try(c).judge(holds)
			return fails(err)
		})
		o, err := try(least).judge(holds)
		Fail(fmt.Sprintf("%d seeds fail. DOVETAIL_FIRST_SEED=%d DOVETAIL_SEEDS=1 repeats the first, which comes down to:\n%s\n%s\n%v", len(missed), least.Seed, least, o, err))
	},
	Entry("kube-scheduler's filters pass every placement, and claims keep to their pools", valid, small, always, most),
	Entry("the same holds for workloads given as replicas", validAsReplicas, small, always, most),
	Entry("every offering that a claim admits serves the plan", validWhateverLaunches, small, always, most),
	Entry("neither the order of the input nor the number of threads changes the plan", deterministic, small, always, most),
	Entry("a plan with aims is valid", valid, careful, always, most),
	Entry("so is every offering that its claims admit", validWhateverLaunches, careful, always, most),
	Entry("it does not depend on the order of the input", deterministic, careful, always, most),
	Entry("it places the pods that the cheapest plan does", placesAsMany, careful, always, most),
	Entry("it keeps within its budget", withinBudget, carefulByPrice, always, most),
	Entry("no plan is below its bound", aboveBound, small, always, most),
	Entry("no fleet that brute force finds is below the bound", boundHolds, tiny, always, most),
	Entry("the cost is within 5% of brute force", nearCheapest, tinyByPrice, always, most),
	Entry("brute force nearly always finds a fleet as cheap as the plan", matched, tinyByPrice, seldom, most),
	Entry("no pod is left out that brute force can add", complete, tiny, always, many),
	Entry("plans under commitments are valid too", valid, committed, always, most),
	Entry("they do not depend on the order of the input either", deterministic, committed, always, most),
	Entry("the bill rises by what the plan says, and a launch tries first what is paid for", billsAsPlanned, committed, always, many),
	Entry("the bill is never above that of packing at list prices", noDearerThanAtList, committedByPrice, always, most),
	Entry("plans under the cluster's limits are valid too", valid, limited, always, most),
	Entry("no offerings that the claims admit would pass the cluster's limits", withinClusterLimits, limited, always, most),
	Entry("nothing more is bought for the pods of claims that wait to launch", settled(unlaunched, true), small, always, most),
	Entry("nothing more is bought for the pods of claims that are launched", settled(launched, true), small, always, most),
	Entry("more is seldom bought for any pod while the claims wait to launch", settled(unlaunched, false), small, seldom, most),
	Entry("more is seldom bought for any pod once the claims are launched", settled(launched, false), small, seldom, most),
	Entry("seating binds only what kube-scheduler's filters pass", seatsSafely, small, always, most),
	Entry("seating fills every seat when all nodes are up and nothing upsets the plan's order", seatsAll(true), small, always, some),
	Entry("the same holds in clusters that are made without all that could upset it", seatsAll(true), orderly, always, most),
	Entry("seating nearly always does so among priorities and kube-scheduler's own bindings", seatsAll(false), small, seldom, most),
)
