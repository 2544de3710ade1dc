package conformance

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

var interruptionRules = []rule{
	{"reports the instance that the cloud is taking back, and no other", func(ctx context.Context, w *world) {
		w.launch(ctx)
		notice, id := w.hearInterruption(ctx, nil)
		Expect(notice).To(And(HaveField("ProviderID", id), HaveField("Kind", cloudprovider.Reclaiming)))
	}},
	{"gives an interruption a CamelCase reason, a message and a snake_case metric label", func(ctx context.Context, w *world) {
		notice, _ := w.hearInterruption(ctx, nil)
		Expect(notice.Reason).To(MatchRegexp(`^[A-Z][A-Za-z0-9]*$`))
		Expect(notice.Message).NotTo(BeEmpty())
		Expect(notice.MetricReason).To(MatchRegexp(`^[a-z][a-z0-9_]*$`))
	}},
	{"repeats an interruption that could not be acted on", func(ctx context.Context, w *world) {
		notice, id := w.hearInterruption(ctx, errors.New("the API server is away"))
		Expect(notice.ProviderID).To(Equal(id))
	}},
	{"leaves an interrupted instance to be drained", func(ctx context.Context, w *world) {
		w.hearInterruption(ctx, nil)
		w.FinishTerminations(ctx)
		Expect(w.Machines(ctx)).To(Equal(1))
	}},
}

// interruptionTimeout is how long a provider may take to report, and to stop watching.
var interruptionTimeout = 30 * time.Second

// hearInterruption interrupts a new instance while no controller runs, and returns the first notice
// that a new one accepts. It refuses the first report with firstErr, if that is set.
func (w *world) hearInterruption(ctx context.Context, firstErr error) (notice cloudprovider.Interruption, providerID string) {
	ginkgo.GinkgoHelper()
	if _, ok := w.provider.(cloudprovider.Interrupter); !ok {
		ginkgo.Skip("the provider is not a cloudprovider.Interrupter")
	}
	cloud, ok := w.Cloud.(InterruptingCloud)
	Expect(ok).To(BeTrue(), "the Cloud of an Interrupter must be an InterruptingCloud")
	providerID = w.launch(ctx)
	cloud.Interrupt(ctx, providerID)
	w.restart(ctx)

	var reports atomic.Int32
	accepted, stopped := make(chan cloudprovider.Interruption, 1), make(chan struct{})
	watching, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer ginkgo.GinkgoRecover()
		defer close(stopped)
		w.provider.(cloudprovider.Interrupter).WatchInterruptions(watching, func(_ context.Context, notices ...cloudprovider.Interruption) error {
			if len(notices) == 0 {
				return nil
			}
			if reports.Add(1) == 1 && firstErr != nil {
				return firstErr
			}
			select {
			case accepted <- notices[0]:
			default:
			}
			return nil
		})
	}()
	Eventually(accepted, interruptionTimeout).Should(Receive(&notice), "the interruption was not reported")
	stop()
	Eventually(stopped, interruptionTimeout).Should(BeClosed(), "WatchInterruptions did not end with its context")
	return notice, providerID
}
