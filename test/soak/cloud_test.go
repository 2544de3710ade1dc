package soak_test

import (
	"cmp"
	"context"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
	"github.com/dovetail-autoscaler/dovetail/test/internal/observer"
)

// foreignTag is on the instances that are not the cluster's.
const foreignTag = "example.com_foreign"

// provider is what a soak knows of one before its cluster runs.
type provider struct {
	// program is the main package.
	program string
	zones   []string
	class   func(name string) *unstructured.Unstructured
	// sizes is YAML for the requirements that keep a pool to ordinary types of at most 8 CPUs.
	sizes string
	start func(context.Context, local.Options) (*local.Cluster, cloud, error)
}

// tested is the provider that `make soak` names. Its program is empty if there is no such provider.
var tested = map[string]provider{"aws": aws, "azure": azure}[cmp.Or(os.Getenv("DOVETAIL_CLOUD"), "aws")]

// cloud is a simulated account. Each of its faults lasts until the function that it returns is called.
type cloud interface {
	// flags are the controller's that only this provider has.
	flags() []string
	// instances includes those that have ended.
	instances() []observer.Instance
	// launchForeigners starts instances that look more or less like the cluster's.
	launchForeigners()
	beforeTerminating(notice func(id string))
	launchCalls() int
	// litter lists what is left of instances that have ended or never started.
	litter() []string

	holdLaunchReplies() (release func())
	throttle() (mend func())
	fail() (mend func())
	// loseReplies also has new instances missing from lists for some seconds.
	loseReplies() (mend func())
	emptyLists() (mend func())
	breakLists() (mend func())
	sellOut(zone string) (restock func())

	// warn says that a spot instance is taken when the soak's notice is over.
	warn(context.Context, machine)
	reclaim(machine)
	// strand has the next n instances run, and never join the cluster.
	strand(n int)
}

// machine is a live instance of the cluster. Its Node is nil until it registers.
type machine struct {
	observer.Instance
	Node *corev1.Node
}
