package cloudprovider

import (
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
)

// Commitment is usage that is paid for whether or not it happens, such as a cluster's share of
// a savings plan. Exactly one of Discount, CPU and Nodes says how much it covers. Its JSON form
// is an entry of the file that `--commitments` reads.
type Commitment struct {
	Name string `json:"name"`
	// Requirements choose the nodes that it covers. Interruptible nodes are left out, unless one
	// of them is on the capacity type.
	Requirements []v1alpha1.Requirement `json:"requirements,omitempty"`
	// HourlyCost is what the commitment itself is billed.
	HourlyCost float64 `json:"hourlyCost"`
	// Discount, such as "28%", is off the price of the nodes on which HourlyCost is spent.
	Discount string `json:"discount,omitempty"`
	// CPU is a number of cores.
	CPU float64 `json:"cpu,omitempty"`
	// Nodes is a number of nodes.
	Nodes float64 `json:"nodes,omitempty"`
	// Expires, if set, is when it ends.
	Expires time.Time `json:"expires,omitzero"`
}
