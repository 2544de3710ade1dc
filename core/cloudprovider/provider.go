// Package cloudprovider is what a cloud implements to be scaled by Dovetail.
//
// A provider's duties, in order:
//
//  1. Describe itself in an app.Definition, which needs no credentials.
//  2. Keep a Ready condition in the status of each of its node classes.
//  3. Answer [Provider.Catalog] for a class with what can be launched, and at what price.
//  4. Launch at most one instance per NodeClaim, however often [Provider.Launch] is repeated.
//  5. Make each node join with its NodeClaim's taints and the unregistered taint, and with
//     the provider ID that Launch returned.
//
// Package conformance tests a provider against this contract. Packages batch and unavailable hold
// what most providers need: calls shared among NodeClaims, and a memory of shortages.
//
// Later releases add no method to an interface: a new duty comes as an optional one, like
// [Repairer] and [Interrupter]. They may add fields to any struct, so write literals with field names.
package cloudprovider

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// NodeClass is a provider's cluster-scoped resource that says how to build a node.
type NodeClass interface {
	metav1.Object
	runtime.Object
	// StatusConditions returns status.conditions. A class is used while Ready is True.
	StatusConditions() []metav1.Condition
}

// Provider launches and ends machines. Its methods are called concurrently and must
// not change the NodeClaims and classes passed to them.
type Provider interface {
	// Catalog returns what the class can launch. It is called before every plan, so it
	// should answer from memory, with an unchanged Version while nothing has changed. What has
	// run out stays listed, as Unavailable: a node whose offering has gone is drifted.
	Catalog(ctx context.Context, class NodeClass) (*Catalog, error)

	// Launch starts the NodeClaim's instance, or returns the one that an earlier call started.
	// It returns an [InsufficientCapacityError] or a [ClassNotReadyError] only when it is
	// certain that no instance was started; any other error is retried.
	Launch(ctx context.Context, request LaunchRequest) (*Instance, error)

	// Get returns an instance that has not finished terminating, or [ErrNotFound], which
	// may be wrapped with the reason why it ended.
	Get(ctx context.Context, providerID string) (*Instance, error)

	// List returns all of this cluster's instances that have not finished terminating, or
	// an error. It never returns part of the list, or an instance of another cluster.
	List(ctx context.Context) ([]*Instance, error)

	// Delete asks for the instance to end. It is repeated until it returns [ErrNotFound].
	Delete(ctx context.Context, providerID string) error

	// Drifted returns why a launched NodeClaim no longer matches its class, as a CamelCase
	// condition reason, or "" if it still does.
	Drifted(ctx context.Context, claim *v1.NodeClaim, class NodeClass) (string, error)
}

// LaunchRequest asks for one instance.
type LaunchRequest struct {
	Claim *v1.NodeClaim
	Class NodeClass

	// Choices are the available offerings that satisfy the NodeClaim, best first: in the order
	// of their [Traits], then by rank, with the planned zone winning ties.
	// It can be empty only when Recorded is set.
	Choices []Choice

	// Recorded is the launch that an earlier call recorded, if any. Its outcome is
	// unknown: adopt the instance that it started, or else repeat it unchanged.
	Recorded *LaunchRecord

	// Record stores a launch on the NodeClaim, replacing the last one; nil clears it. Call it
	// before asking the cloud, and do not ask if it fails.
	Record func(ctx context.Context, record *LaunchRecord) error
}

// Choice is one way to satisfy a NodeClaim.
type Choice struct {
	Type     *InstanceType
	Offering Offering
}

// LaunchRecord is written before a launch is made, so that a restart cannot repeat or
// lose it. It is stored as JSON in an annotation of the NodeClaim.
type LaunchRecord struct {
	// ID is unique to the attempt. Instances carry it from creation as Instance.LaunchID.
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Claims names every NodeClaim that shares the call. Record it on them all before the call; if
	// a crash cuts that short, the rest are given it before any launch is resumed.
	Claims []string `json:"claims,omitempty"`
	// Parameters is whatever the provider needs to repeat the same call.
	Parameters json.RawMessage `json:"parameters,omitempty"`
}

// Instance is a machine in the cloud.
type Instance struct {
	ProviderID string
	// LaunchID is the ID of the LaunchRecord that started it, if any did.
	LaunchID   string
	LaunchTime time.Time
	ImageID    string
	// Terminating is set once the cloud has begun to end the instance.
	Terminating bool

	// Labels hold at least the instance type, zone and capacity type. Launch returns every
	// label of the type and the offering.
	Labels map[string]string
	// Annotations, Capacity and Allocatable are set by Launch, and copied to the NodeClaim.
	Annotations map[string]string
	Capacity    corev1.ResourceList
	Allocatable corev1.ResourceList
}
