package history_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
)

func TestHistory(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "History")
}

type refusing struct{ client.Writer }

func (refusing) Create(context.Context, client.Object, ...client.CreateOption) error {
	return errors.New("forbidden")
}

var _ = Describe("The history", func() {
	var (
		kube   client.Client
		writer *history.Writer
	)
	BeforeEach(func() {
		kube = fake.NewFakeClient()
		writer = &history.Writer{Live: kube, Client: kube}
	})

	It("keeps the newest 500 entries of many that are written at once", func(ctx SpecContext) {
		writer.Put(ctx, history.Entry{ID: "oldest"})
		var puts sync.WaitGroup
		for i := range 500 {
			puts.Go(func() { writer.Put(ctx, history.Entry{ID: fmt.Sprint(i)}) })
		}
		puts.Wait()
		Expect(history.Load(ctx, kube)).To(And(HaveLen(500), Not(ContainElement(HaveField("ID", "oldest")))))
	})

	It("drops old entries before it outgrows a ConfigMap", func(ctx SpecContext) {
		for i := range 8 {
			writer.Put(ctx, history.Entry{ID: fmt.Sprint(i), Detail: strings.Repeat("x", 200<<10)})
		}
		Expect(history.Load(ctx, kube)).To(HaveExactElements(HaveField("ID", "6"), HaveField("ID", "7")))
	})

	It("has one entry for a move, which a node's or a claim's name finds", func(ctx SpecContext) {
		old := []history.Node{{Name: "node", NodeClaim: "claim"}}
		writer.Put(ctx, history.Entry{ID: "a", Outcome: history.RolledBack, Old: old})
		writer.Put(ctx, history.Entry{ID: "b", Old: old})
		writer.Put(ctx, history.Entry{ID: "b", Outcome: history.Removed, Old: old})
		entries, err := history.Load(ctx, kube)
		Expect(entries, err).To(HaveLen(2))
		for _, name := range []string{"node", "claim"} {
			last, _ := history.Last(entries, name)
			Expect(last.Outcome).To(Equal(history.Removed))
		}
	})

	It("saves with the next entry one that it could not write", func(ctx SpecContext) {
		writer.Client = refusing{kube}
		writer.Put(ctx, history.Entry{ID: "first"})
		writer.Client = kube
		writer.Put(ctx, history.Entry{ID: "second"})
		Expect(history.Load(ctx, kube)).To(HaveExactElements(HaveField("ID", "first"), HaveField("ID", "second")))
	})

	It("leaves a later release's record alone", func(ctx SpecContext) {
		Expect(kube.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: history.Location.Namespace, Name: history.Location.Name},
			Data:       map[string]string{"history.json": `{"version": 2}`},
		})).To(Succeed())
		writer.Put(ctx, history.Entry{ID: "a"})
		Expect(history.Load(ctx, kube)).Error().To(MatchError(ContainSubstring("has version 2")))
	})
})

var _ = DescribeTable("An entry in words",
	func(entry history.Entry, want string) {
		entry.ID, entry.Cause = "m", "Drifted"
		Expect(entry.String()).To(Equal("move m (Drifted) at 0001-01-01T00:00:00Z " + want))
	},
	Entry("gives a rollback's reason", history.Entry{Outcome: history.RolledBack, Detail: "why"}, "was rolled back: why"),
	Entry("sums the nodes up by type",
		history.Entry{Old: []history.Node{{InstanceType: "big"}, {InstanceType: "big"}}, New: []history.Node{{}}, Evictions: 3, Saving: 0.5, Detail: "why"},
		"removed 2 big and added 1 unlaunched; pods to evict: 3; hourly saving: 0.5000; why"),
)
