package soak_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/core/timescale"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
	"github.com/dovetail-autoscaler/dovetail/test/internal/observer"
)

const (
	// scale makes each minute of the controller's deadlines three seconds, so that a node that never
	// joins is given up in 45 s and not in a quarter of an hour.
	scale timescale.Scale = 20
	// beat is the time from one fault to the next.
	beat = 3500 * time.Millisecond
	// staleness covers a stalled watch, and the back-off of one that broke.
	staleness = 20 * time.Second
	// quiet outlasts every wait before a move, so a fleet that rests for that long has settled.
	quiet    = 12 * time.Second
	patience = 4 * time.Minute
	// successorWait is the ten minutes for which a successor is awaited, at that scale.
	// A boot and the slowest start take about ten seconds.
	successorWait = 30 * time.Second
	// notice is a spot warning's, which the provider shortens no further. Its last safe moment comes after eight seconds, so that some
	// drains are done by then and some are not.
	notice = 20 * time.Second
)

func TestSoak(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Soak")
}

type view = observer.View

// soak is one run. The seed decides the order of faults and of changes to workloads, but not
// how the programs' work interleaves.
type soak struct {
	// random is drawn from equally often in every run of a seed, and draws is not.
	random, draws *rand.Rand
	began         time.Time
	logDir        string
	cluster       *local.Cluster
	cloud         cloud
	kube          kubernetes.Interface
	observer      *observer.Observer
	wire          *wire
	controllers   []*replica
	replicas      map[string]int
	troubles      sync.WaitGroup
	seated        atomic.Int32
	// hits counts the faults that strike only if the controller makes the right call in time.
	hits struct{ killsInLaunch, killsInMove, lostReplies, cutLists atomic.Int32 }

	eyes     sync.Mutex
	lookedAt time.Time
	latest   *view
}

// Without seeds, which `make soak` gives, there are no runs.
var _ = Describe("The controller keeps its promises under faults, and the fleet settles once they stop", func() {
	names := strings.Fields(os.Getenv("DOVETAIL_SABOTAGE"))
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		Context(lo.Ternary(name == "", "as it is", "unless it has the sabotage "+name), Ordered, ContinueOnFailure, func() {
			var binary string
			BeforeAll(func(ctx context.Context) {
				Expect(tested.program).NotTo(BeEmpty(), "CLOUD must be aws or azure")
				if name != "" {
					Expect(lo.Keys(sabotages)).To(ContainElement(name))
				}
				binary = build(ctx, name)
			})
			for seed := range strings.FieldsSeq(os.Getenv("DOVETAIL_SEED")) {
				It("with seed "+seed, func(ctx context.Context) {
					number, err := strconv.ParseUint(seed, 10, 64)
					Expect(err).NotTo(HaveOccurred())
					start(ctx, number, binary, local.LogDir(filepath.Join("soak", name+seed))).run(ctx, number, sabotages[name])
				})
			}
		})
	}
})

func (s *soak) run(ctx context.Context, seed uint64, broken *sabotage) {
	Expect(s.deploy(ctx)).To(Succeed())
	s.beginRoll(ctx, broken)

	faults := schedule(s.random)
	if broken != nil {
		// Any other could cut short the very act that the observer should notice.
		faults = broken.faults
	}
	for i, fault := range faults {
		next := time.After(beat)
		s.say("%s", fault.name)
		fault.begin(ctx, s)
		s.churn(ctx)
		if i == 4 || i == 9 {
			s.submitWork(ctx, fmt.Sprint(i), workLength)
		}
		<-next
	}
	for _, a := range apps {
		s.scale(ctx, a, min(s.replicas[a.name], a.calm))
	}
	s.wire.ambush.Store(nil)
	s.troubles.Wait()
	if broken == nil {
		s.crashWhileFading(ctx)
	}
	s.say("the faults have stopped")
	unrest := s.settle(ctx, broken)
	s.observer.Tally()
	if broken != nil {
		Expect(s.caught(broken)).To(BeTrue(), "the observer missed a controller that %s", broken.effect)
		return
	}
	Expect(lo.Map(s.observer.Violations(), func(v observer.Violation, _ int) string { return v.String() })).To(BeEmpty(), "seed %d", seed)
	Expect(unrest).To(BeEmpty(), "seed %d did not settle", seed)
	for _, r := range s.controllers {
		Expect(r.crashes()).To(BeEmpty(), "seed %d", seed)
	}
	activity, err := s.cluster.Activity()
	Expect(err).NotTo(HaveOccurred())
	Expect(s.seated.Load()).To(BeNumerically(">", 0), "the observer had no binding to judge")
	Expect(activity.Evictions).To(BeNumerically(">", 0), "the observer had no eviction to judge")
	AddReportEntry("Result", fmt.Sprintf("seed %d settled after %.0f s: %d instances launched, %d pods seated, %d evicted, %d nodes faded, nodes disrupted %v",
		seed, time.Since(s.began).Seconds(), lo.CountBy(s.cloud.instances(), ours), s.seated.Load(), activity.Evictions, s.observer.Faded(), s.observer.Disrupted()))
	AddReportEntry("Hits", fmt.Sprintf("%d kills in a launch, %d in a move, %d replies lost, %d lists cut",
		s.hits.killsInLaunch.Load(), s.hits.killsInMove.Load(), s.hits.lostReplies.Load(), s.hits.cutLists.Load()))
}

func start(ctx context.Context, seed uint64, binary, logDir string) *soak {
	GinkgoHelper()
	s := &soak{
		random: rand.New(rand.NewPCG(seed, 0)), draws: rand.New(rand.NewPCG(seed, 1)), began: time.Now(),
		logDir: logDir, replicas: map[string]int{},
	}
	AddReportEntry("Logs", s.logDir)
	var err error
	s.cluster, s.cloud, err = tested.start(ctx, local.Options{LogDir: s.logDir, BootSpread: 2 * time.Second, Seed: seed})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(s.cluster.Stop)
	s.cluster.KillController()
	config := rest.CopyConfig(s.cluster.Config)
	config.ContentType, config.Timeout = runtime.ContentTypeProtobuf, 10*time.Second
	s.kube = kubernetes.NewForConfigOrDie(config)
	s.cloud.launchForeigners()
	s.observer = observer.New(pools, s.cloud.instances(), observer.Waits{Staleness: staleness, Successor: successorWait})
	s.cloud.beforeTerminating(func(id string) { s.looking(func(v *view) { s.observer.Terminates(v, id) }) })

	pod, err := s.cluster.PodOf(ctx, local.Release)
	Expect(err).NotTo(HaveOccurred())
	pod.Program, s.wire = binary, newWire(s)
	pod.Env = append(pod.Env, fmt.Sprintf("%s=%d", timescale.Variable, scale))
	s.controllers = []*replica{s.newReplica(0, *pod), s.newReplica(1, *pod)}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var watching sync.WaitGroup
	DeferCleanup(func() { cancel(); watching.Wait() })
	watching.Go(func() {
		defer GinkgoRecover()
		told := 0
		wait.UntilWithContext(life, func(context.Context) {
			s.looking(s.observer.See)
			for _, violation := range s.observer.Violations()[told:] {
				s.say("%s", violation)
				told++
			}
			for _, r := range s.controllers {
				Expect(r.keep()).To(Succeed())
			}
		}, 500*time.Millisecond)
	})
	return s
}

// beginRoll has the first nodes drift, since faults have more to break in a fleet that is being replaced.
func (s *soak) beginRoll(ctx context.Context, broken *sabotage) {
	GinkgoHelper()
	Eventually(ctx, s.seated.Load, patience).Should(BeNumerically(">", 0))
	Eventually(ctx, s.sees, patience).WithArguments(func(c observer.Claim) bool { return c.Labels["karpenter.sh/nodepool"] == "aging" }).Should(BeTrue())
	s.revise(ctx, 2)
	// A broken controller may never get as far as a roll.
	begun := func() bool { return s.sees(observer.Claim.Chosen) || s.caught(broken) }
	Eventually(ctx, begun, patience, 250*time.Millisecond).Should(BeTrue(), "no drifted node was chosen")
}

// crashWhileFading keeps the load changing until nodes fade, which they do only once the rolls
// are over. It then kills the leader, so that the next must take the marks off.
func (s *soak) crashWhileFading(ctx context.Context) {
	GinkgoHelper()
	s.say("the load keeps changing")
	steps, before := 0, s.observer.Faded()
	Eventually(ctx, func() int {
		a := wavering[steps%len(wavering)]
		s.scale(ctx, a, a.most/2+steps/len(wavering)%2*2)
		steps++
		s.looking(func(v *view) { s.releaseDrains(ctx, v) })
		return s.observer.Faded()
	}, patience, time.Second).Should(BeNumerically(">", before), "no node faded")
	// Its pods are marked just after a node is.
	time.Sleep(time.Second)
	s.say("the leader is killed while nodes fade")
	s.leader().end((*testenv.Process).Kill)
}

func (s *soak) sees(test func(observer.Claim) bool) (found bool) {
	s.looking(func(v *view) { found = lo.SomeBy(v.Claims, test) })
	return found
}

// looking passes on a view that was taken after the call, unless the API server is down. Callers
// that wait together share one, or their lists would swamp the server.
func (s *soak) looking(use func(*view)) {
	asked := time.Now()
	s.eyes.Lock()
	if s.lookedAt.Before(asked) {
		s.lookedAt = time.Now()
		s.latest, _ = observer.Look(context.Background(), s.kube, s.cloud.instances())
	}
	v := s.latest
	s.eyes.Unlock()
	if v != nil {
		use(v)
	}
}

// settle waits for a fleet that is at rest and stays as it is, and returns what kept it from that.
func (s *soak) settle(ctx context.Context, broken *sabotage) (unrest []string) {
	changed, instances := time.Now(), 0
	reminders := rate.Sometimes{Interval: 15 * time.Second}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(time.Second) {
		s.looking(func(v *view) {
			s.releaseDrains(ctx, v)
			if unrest = append(s.observer.Unrest(v), s.cloud.litter()...); len(unrest) > 0 || len(v.Instances) != instances {
				changed, instances = time.Now(), len(v.Instances)
				reminders.Do(func() { s.say("not at rest: %s", strings.Join(lo.Slice(unrest, 0, 4), "; ")) })
			}
		})
		if time.Since(changed) >= quiet || s.caught(broken) {
			return nil
		}
	}
	return append(unrest, "the fleet was never at rest for "+quiet.String())
}

// releaseDrains plays the user who ends a protected pod whose node is being deleted, since
// nothing else may.
func (s *soak) releaseDrains(ctx context.Context, v *view) {
	for _, pod := range v.Pods {
		if pod.Labels["app"] == "ledger" && lo.ContainsBy(v.Nodes, func(n corev1.Node) bool { return n.Name == pod.Spec.NodeName && n.DeletionTimestamp != nil }) {
			s.remove(ctx, &pod)
		}
	}
}

func (s *soak) caught(broken *sabotage) bool {
	if broken == nil {
		return false
	}
	violation, found := lo.Find(s.observer.Violations(), func(v observer.Violation) bool { return v.Rule == broken.rule })
	if found {
		s.say("caught: %s", violation)
	}
	return found
}

func (s *soak) later(delay time.Duration, end func()) {
	s.troubles.Go(func() {
		defer GinkgoRecover()
		time.Sleep(delay)
		end()
	})
}

// insist repeats a user's request, which may meet the API server's restart.
func (s *soak) insist(ctx context.Context, request func() error) {
	GinkgoHelper()
	Eventually(ctx, request, time.Minute, 500*time.Millisecond).Should(Succeed())
}

func (s *soak) say(format string, args ...any) {
	GinkgoWriter.Printf("%s %s\n", time.Now().UTC().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
