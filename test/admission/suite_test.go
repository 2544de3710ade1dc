// Package admission_test holds bin/dovetail's offline commands to a real API server. No
// controller runs.
package admission_test

import (
	"bytes"
	"context"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

func TestAdmission(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Admission")
}

var server client.Client

func dovetail(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, filepath.Join("bin", "dovetail"), args...)
	cmd.Dir, cmd.Stderr, cmd.Env = lo.Must(local.Root()), GinkgoWriter, []string{}
	return cmd.Output()
}

func printedObjects(ctx context.Context, args ...string) []*unstructured.Unstructured {
	GinkgoHelper()
	printed, err := dovetail(ctx, args...)
	Expect(err).NotTo(HaveOccurred(), "has `make build` been run?")
	return lo.Must(local.Decode(bytes.NewReader(printed)))
}

var _ = BeforeSuite(func(ctx context.Context) {
	crds := lo.Map(printedObjects(ctx, "crds"), func(object *unstructured.Unstructured, _ int) *apiextensionsv1.CustomResourceDefinition {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, crd)).To(Succeed())
		return crd
	})
	plane, err := testenv.Start(ctx, testenv.Options{CRDs: crds})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
	config := rest.CopyConfig(plane.Config)
	config.WarningHandler = rest.NoWarnings{}
	server, err = client.New(config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
})

var _ = It("the API server accepts the pools and classes that are made from node groups", func(ctx context.Context) {
	objects := printedObjects(ctx, "migrate", "nodegroups", "-f", "providers/aws/internal/migrate/nodegroups/testdata")
	Expect(objects).To(HaveLen(10))
	for _, object := range objects {
		Expect(server.Create(ctx, object, client.DryRunAll, client.FieldValidation("Strict"))).To(Succeed())
	}
})
