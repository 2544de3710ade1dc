package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	classKind    = "EC2NodeClass"
	poolKind     = "NodePool"
	readyTimeout = 2 * time.Minute
)

// Decode reads YAML or JSON documents, and unpacks Lists.
func Decode(reader io.Reader) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(transform.NewReader(reader, unicode.BOMOverride(transform.Nop)), 4096)
	for {
		var document runtime.RawExtension
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Raw) == 0 {
			continue
		}
		decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, document.Raw)
		if err != nil {
			return nil, err
		}
		switch decoded := decoded.(type) {
		case *unstructured.UnstructuredList:
			objects = append(objects, lo.ToSlicePtr(decoded.Items)...)
		case *unstructured.Unstructured:
			objects = append(objects, decoded)
		}
	}
}

// MustDecode is [Decode] for text that a test wrote. It panics on a fault.
func MustDecode(text string) []*unstructured.Unstructured {
	return lo.Must(Decode(strings.NewReader(text)))
}

// LatestImage is a line for [Class].
const LatestImage = "amiSelectorTerms: [{alias: al2023@latest}]"

// Class returns an EC2NodeClass for the simulated account, from lines of its spec that choose at least an image.
func Class(name, spec string) *unstructured.Unstructured {
	return MustDecode(fmt.Sprintf(`
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: %[1]s}
spec:
  role: node
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: %[2]s}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: %[2]s}}]
  %[3]s
`, name, ClusterName, spec))[0]
}

// IsWorkload reports whether the object makes pods that need nodes of their own.
func IsWorkload(object *unstructured.Unstructured) bool {
	return slices.Contains([]string{"Deployment", "StatefulSet", "ReplicaSet", "Job", "Pod"}, object.GetKind())
}

// Create makes the objects: workloads last, once the classes and pools are Ready. The default
// namespace stands in for a missing one.
func (c *Cluster) Create(ctx context.Context, objects ...*unstructured.Unstructured) error {
	workloads, others := lo.FilterReject(objects, func(o *unstructured.Unstructured, _ int) bool { return IsWorkload(o) })
	if err := c.create(ctx, others); err != nil {
		return err
	}
	for _, kind := range []string{classKind, poolKind} {
		for _, object := range others {
			if object.GetKind() != kind {
				continue
			}
			if err := c.awaitReady(ctx, object); err != nil {
				return err
			}
		}
	}
	return c.create(ctx, workloads)
}

func (c *Cluster) create(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		object = object.DeepCopy()
		if object.GetNamespace() == "" {
			object.SetNamespace(metav1.NamespaceDefault) // ignored for a cluster-scoped kind
		}
		if err := c.Client.Create(ctx, object); err != nil {
			return fmt.Errorf("creating %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func (c *Cluster) get(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	return live, c.Client.Get(ctx, client.ObjectKeyFromObject(object), live)
}

func (c *Cluster) awaitReady(ctx context.Context, object *unstructured.Unstructured) error {
	var state struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	message := "it has no Ready condition"
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, readyTimeout, true, func(ctx context.Context) (bool, error) {
		live, err := c.get(ctx, object)
		if err != nil {
			return false, err
		}
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &state)
		ready, found := lo.Find(state.Status.Conditions, func(c metav1.Condition) bool { return c.Type == "Ready" })
		if found {
			message = ready.Message
		}
		return ready.Status == metav1.ConditionTrue, errors.Join(err, c.Err())
	})
	if err != nil {
		return fmt.Errorf("%s %s is not Ready (%s): %w", object.GetKind(), object.GetName(), message, err)
	}
	return nil
}

// Scale sets a Deployment's replicas.
func (c *Cluster) Scale(ctx context.Context, namespace, name string, replicas int) error {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	return c.Merge(ctx, deployment, fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
}

// Merge applies a JSON merge patch to the object.
func (c *Cluster) Merge(ctx context.Context, object client.Object, patch string) error {
	return c.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(patch)))
}
