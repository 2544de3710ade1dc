package app

import (
	"context"
	"encoding/json"
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type toyClass struct {
	metav1.PartialObjectMetadata
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (c *toyClass) StatusConditions() []metav1.Condition { return c.Status.Conditions }

// patchCounter applies each patch to the object that it is given.
type patchCounter struct {
	client.SubResourceWriter
	patches int
}

func (w *patchCounter) Patch(_ context.Context, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
	w.patches++
	return json.Unmarshal(lo.Must(patch.Data(object)), object)
}

var _ = DescribeTable("A class's Ready condition is written once, beside its others",
	func(ctx SpecContext, fault error, status metav1.ConditionStatus, reason, message string) {
		class, writer := &toyClass{}, &patchCounter{}
		class.Generation, class.Status.Conditions = 7, []metav1.Condition{{Type: "Other"}}
		classes := classReconciler[*toyClass]{status: writer, validate: func(*toyClass) error { return fault }}
		for range 2 {
			Expect(classes.Reconcile(ctx, class)).To(BeZero())
		}
		Expect(writer.patches).To(Equal(1))
		Expect(class.Status.Conditions).To(ConsistOf(HaveField("Type", "Other"), And(
			HaveField("Type", "Ready"), HaveField("Status", status), HaveField("Reason", reason), HaveField("Message", message), HaveField("ObservedGeneration", int64(7)))))
	},
	Entry("when it is valid", nil, metav1.ConditionTrue, "Ready", ""),
	Entry("when it is not", errors.New("no such image"), metav1.ConditionFalse, "ValidationFailed", "no such image"),
)
