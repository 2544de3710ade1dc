package upgrade_test

import (
	"context"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

const (
	pauseReason = "set before the upgrade"
	// heldLaunches is how many NodeClaims wait for EC2's reply when the last release is killed.
	heldLaunches = 3
)

// legacy is what the last release left behind.
type legacy struct {
	claims []claim
	// instances are the provider IDs of all that it launched.
	instances []string
	hashes    hashes
	history   []historyEntry
	report    report
	// snapshot is the path of a file that it saved.
	snapshot string
}

// commitmentsFlag stands in for the chart's value, whose ConfigMap no simulated kubelet mounts.
func commitmentsFlag() string {
	return "--commitments=" + lo.Must(filepath.Abs(filepath.Join("testdata", "commitments.yaml")))
}

// runLastRelease starts the cluster, gives the release work, and kills it in the middle of that.
func runLastRelease(ctx context.Context, release local.Checkout) legacy {
	startCluster(ctx, release)
	launchFleet(ctx)
	makeHistoryAndPause(ctx, release)
	beginMoves(ctx)
	killDuringLaunch(ctx)
	// The snapshot and the report must see the same nodes.
	Eventually(cluster.Nodes).Should(HaveLen(len(live())))

	left := legacy{
		claims: claims(ctx), instances: launched(), hashes: readHashes(ctx),
		history:  historyOf(ctx, release),
		report:   parse[report](cluster.DovetailOf(ctx, release, "report", "--method=estimated", "-o", "json", commitmentsFlag())),
		snapshot: filepath.Join(GinkgoT().TempDir(), "snapshot.json"),
	}
	Expect(cluster.DovetailOf(ctx, release, "snapshot", left.snapshot, commitmentsFlag())).Error().NotTo(HaveOccurred())
	return left
}

func startCluster(ctx context.Context, release local.Checkout) {
	By("installing the last release")
	logDir := local.LogDir("upgrade")
	AddReportEntry("Logs", logDir)
	var err error
	cluster, err = local.Start(ctx, local.Options{
		LogDir: logDir, BootSpread: 2 * time.Second, Checkout: release, ControllerFlags: []string{commitmentsFlag()},
		// A new node is kept for twice the batch window, so a shorter one lets empty nodes go sooner.
		HelmArgs: []string{"--set=settings.batchMaxDuration=5s"},
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
}

func launchFleet(ctx context.Context) {
	By("launching a fleet")
	// The last release takes a new image at once. Today's waits a day, and must not go back to the one before.
	cluster.AWS.AnnounceImages(time.Now().UTC().Format(time.DateOnly))
	Expect(cluster.Create(ctx, manifests()...)).To(Succeed())
	liftStartupTaints(ctx, 2)
	for _, a := range []app{plain, tuned, spot, shrinking, paused, rolling, consolidating} {
		a.awaitReady(a.replicas)
	}
}

func makeHistoryAndPause(ctx context.Context, release local.Checkout) {
	By("emptying a node in a pool that is paused, and in one that is not")
	Expect(cluster.DovetailOf(ctx, release, "pause", paused.name, "--reason", pauseReason)).Error().NotTo(HaveOccurred())
	paused.scale(ctx, paused.replicas-1)
	shrinking.scale(ctx, shrinking.replicas-1)
	Eventually(shrinking.claims).WithContext(ctx).Should(HaveLen(shrinking.replicas - 1))
	Eventually(historyOf).WithContext(ctx).WithArguments(release).Should(ContainElement(removalIn(shrinking)))
}

func beginMoves(ctx context.Context) {
	By("beginning a consolidation and a roll, whose replacements cannot initialize")
	consolidating.scale(ctx, 2)
	Eventually(consolidating.claims).WithContext(ctx).Should(beMoving("Underutilized", "Waiting"))
	rolling.editPool(ctx)
	Eventually(rolling.claims).WithContext(ctx).Should(beMoving("Drifted", "Waiting"))
	Eventually(nodesTainted).WithArguments(startupTaint).Should(HaveLen(2))

	By("beginning a surge")
	surging.awaitReady(1)
	surging.editPool(ctx)
	Eventually(surging.claims).WithContext(ctx).Should(beMoving("Drifted", "Surging"))
	Eventually(surging.pods).Should(beSurging())
}

func killDuringLaunch(ctx context.Context) {
	By("killing the last release while it waits for CreateFleet's reply")
	hold := cluster.AWS.HoldReplies("CreateFleet")
	defer hold.Release()
	launching.scale(ctx, heldLaunches)
	Eventually(launching.launched).Should(HaveLen(heldLaunches))
	Expect(cluster.Err()).To(Succeed())
	cluster.KillController()
}

// beMoving matches a pool's NodeClaims if they are an old one and its launched replacement.
func beMoving(cause, step string) OmegaMatcher {
	return And(HaveLen(2), HaveEach(And(HaveField("Move.Cause", cause), HaveField("Move.Step", step), HaveField("ProviderID", Not(BeEmpty())))))
}

// beSurging matches an app's pods if a released one serves while its successor starts.
func beSurging() OmegaMatcher {
	return ConsistOf(And(HaveField("Released", true), HaveField("Ready", true)), And(HaveField("Released", false), HaveField("Ready", false)))
}
