package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

type scenario struct {
	// setting is all but the workloads: classes, pools, DaemonSets and the like.
	setting, workloads []*unstructured.Unstructured
	// quiet is how long nothing must change for the fleet to count as settled.
	quiet time.Duration
}

// readFile unpacks a file whose name ends in .gz.
func readFile(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil || !strings.HasSuffix(path, ".gz") {
		return text, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

func readScenario(path string) (*scenario, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	objects, err := local.Decode(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	s := &scenario{quiet: minQuiet}
	s.workloads, s.setting = lo.FilterReject(objects, func(o *unstructured.Unstructured, _ int) bool { return local.IsWorkload(o) })
	pools := ofKind(s.setting, "NodePool")
	if len(pools) == 0 || len(ofKind(s.setting, "EC2NodeClass")) == 0 || len(s.workloads) == 0 {
		return nil, errors.New("it needs an EC2NodeClass, a NodePool and a workload")
	}
	for _, pool := range pools {
		text, _, _ := unstructured.NestedString(pool.Object, "spec", "disruption", "consolidateAfter")
		if after, err := time.ParseDuration(text); err == nil {
			s.quiet = max(s.quiet, 4*after)
		}
	}
	return s, nil
}

// shrink scales the second, fourth and so on of the Deployments, by name, to a third rounded up, and returns them.
func (s *scenario) shrink() []*unstructured.Unstructured {
	deployments := ofKind(s.workloads, "Deployment")
	slices.SortStableFunc(deployments, func(a, b *unstructured.Unstructured) int { return cmp.Compare(a.GetName(), b.GetName()) })
	chosen := lo.Filter(deployments, func(_ *unstructured.Unstructured, i int) bool { return i%2 == 1 })
	for _, deployment := range chosen {
		// The API server has accepted the object, so it has a spec.
		lo.Must0(unstructured.SetNestedField(deployment.Object, (replicasOf(deployment)+2)/3, "spec", "replicas"))
	}
	return chosen
}

// slowStarts makes the workloads' pods take 10 s to become ready.
func (s *scenario) slowStarts() error {
	for _, workload := range s.workloads {
		path := []string{"metadata", "annotations", "bench/start-seconds"}
		if workload.GetKind() != "Pod" {
			path = append([]string{"spec", "template"}, path...)
		}
		if err := unstructured.SetNestedField(workload.Object, "10", path...); err != nil {
			return fmt.Errorf("%s %s: %w", workload.GetKind(), workload.GetName(), err)
		}
	}
	return nil
}

func ofKind(objects []*unstructured.Unstructured, kind string) []*unstructured.Unstructured {
	return lo.Filter(objects, func(o *unstructured.Unstructured, _ int) bool { return o.GetKind() == kind })
}

func replicasOf(deployment *unstructured.Unstructured) int64 {
	replicas, found, _ := unstructured.NestedInt64(deployment.Object, "spec", "replicas")
	return lo.Ternary(found, replicas, 1)
}

func namespaceOf(object *unstructured.Unstructured) string {
	return cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
}
