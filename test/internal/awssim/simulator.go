// Package awssim simulates the parts of EC2, SSM, EKS, IAM, SQS, Pricing and zonal shift that a
// node autoscaler uses, at the level of HTTP, so that an unmodified binary reaches it through
// AWS_ENDPOINT_URL. It shares no code with the AWS provider, and checks no signature: every
// caller has Karpenter's stock IAM policy and shares EC2's default request quotas.
//
// The account has one EKS cluster, two roles for nodes (node and KarpenterNodeRole-CLUSTER), and a
// subnet in each of three zones and a security group tagged karpenter.sh/discovery=CLUSTER.
// Beside them stand a subnet and a group of another cluster.
package awssim

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
)

// Region is the only region simulated.
const Region = "us-east-1"

const (
	account     = "111122223333"
	serviceCIDR = "10.100.0.0/16"
)

// Options describes the simulated account.
type Options struct {
	// TypesFile is a CSV table of instance types and their prices.
	TypesFile string
	Cluster   Cluster
	// Machines brings instances to life.
	Machines Machines
	// BootSpread is the span over which the nodes of one launch register.
	BootSpread time.Duration
	// Seed decides boot times, and ties between equally good offerings.
	Seed uint64
	// Lag is how long EC2 denies that a new instance or instance profile exists. For a new launch
	// template it is a fifth of that.
	Lag time.Duration
}

// Cluster is the EKS cluster. A node joins only if its user data agrees with it.
type Cluster struct {
	Name, Endpoint string
	CA             []byte
	// Version is a minor version, such as 1.34.
	Version string
}

// Machines is told when instances start and end.
type Machines interface {
	// Boot must not block or call the simulator.
	Boot(machine testenv.Machine)
	// End is called in its own goroutine once the node's instance has terminated.
	End(nodeName string)
}

// Simulator is an [http.Handler] for every service.
type Simulator struct {
	options Options
	types   typeTable
	groups  []securityGroup

	// mu guards what follows, and is held while an action runs.
	mu        sync.Mutex
	random    *rand.Rand
	lastID    uint64
	subnets   []*subnet
	templates []*launchTemplate
	instances []*Instance
	fleets    map[string]recordedFleet // by client token
	profiles  map[string]*instanceProfile
	controls  controls

	byID            map[string]*Instance
	images          []image
	reservations    []Reservation
	placementGroups []placementGroup
	buckets         map[string]*rate.Limiter
	messages        []*message
	// disorder shuffles messages without disturbing the draws of random.
	disorder *rand.Rand
	// arrival is closed, and replaced, when a message is sent.
	arrival chan struct{}
}

// New reads the table of types and returns an account with no instances.
func New(options Options) (*Simulator, error) {
	types, err := readTypes(options.TypesFile)
	if err != nil {
		return nil, fmt.Errorf("reading instance types from %s: %w", options.TypesFile, err)
	}
	return &Simulator{
		options:  options,
		types:    types,
		images:   append(publishedImages(options.Cluster.Version, firstRelease), otherImages(options.Cluster.Version)...),
		groups:   newSecurityGroups(options.Cluster.Name),
		subnets:  newSubnets(options.Cluster.Name),
		random:   rand.New(rand.NewPCG(options.Seed, 0)),
		fleets:   map[string]recordedFleet{},
		profiles: map[string]*instanceProfile{},
		byID:     map[string]*Instance{},
		buckets:  map[string]*rate.Limiter{},
		disorder: rand.New(rand.NewPCG(options.Seed, 1)),
		arrival:  make(chan struct{}),
		controls: controls{
			calls: map[string]int{}, errors: map[string]int{}, lose: map[string]int{}, holds: map[string]*Hold{},
			failures: map[string]*failure{}, quotas: map[string]int{},
		},
	}, nil
}

// reply is a value that the service's protocol can encode.
type reply = any

// action runs one API call, with the simulator locked.
type action func(*Simulator, params) (reply, error)

// ServeHTTP takes every call through the same steps: decode, run, deliver.
func (s *Simulator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call, err := decode(r)
	var result reply
	if err == nil {
		s.noticeTerminations(call)
		result, err = s.run(call)
	}
	if isEmptyReceipt(result) {
		result = s.longPoll(r.Context(), call.params)
	}
	time.Sleep(latency)
	if err == nil {
		s.deliver(r.Context(), call.action)
	}
	call.service.write(w, call.action, result, err)
}

func (s *Simulator) run(call call) (reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !call.dryRun() {
		s.controls.calls[call.action]++
	}
	result, err := s.admit(call)(s, call.params)
	if err != nil {
		s.controls.errors[asAPIError(err).Code]++
	}
	return result, err
}

// admit returns the call's action, or one that refuses it.
func (s *Simulator) admit(call call) action {
	act, known := call.service.actions[call.action]
	switch failure := s.controls.failures[call.action]; {
	case call.service.throttles && s.throttled(call.action, call.params):
		return refuse("RequestLimitExceeded", "Request limit exceeded.")
	case !s.allows(call.action, call.params):
		return refuse(call.service.denial, "You are not authorized to perform this operation: no identity-based policy allows "+call.action)
	case call.dryRun():
		return refuse("DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
	case failure != nil && failure.left > 0:
		failure.left--
		return refuse(failure.Code, failure.Message)
	case !known:
		return refuse("InvalidAction", "The simulator does not implement "+call.action)
	}
	return act
}

func refuse(code, message string) action {
	return func(*Simulator, params) (reply, error) { return nil, &apiError{code, message} }
}

// change runs an edit with the simulator locked.
func (s *Simulator) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

func (s *Simulator) newID(prefix string) string {
	s.lastID++
	// An odd multiplier scatters the ids without repeating any.
	return fmt.Sprintf("%s-0%016x", prefix, s.lastID*0x9e3779b97f4a7c15)
}
