// Package terms holds the settings that say what the cluster has paid for and may spend. The
// controller and the commands take the same flags.
package terms

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/internal/decoding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
)

// Flags are the settings as they were given. The zero value sets nothing.
type Flags struct {
	CommitmentsFile string
	ClusterLimits   string
	CostLimit       float64
}

// AddFlags registers the flags.
func (f *Flags) AddFlags(fs *pflag.FlagSet) {
	f.AddCommitmentsFlag(fs)
	fs.StringVar(&f.ClusterLimits, "cluster-limits", f.ClusterLimits, "`limits` on the nodes of all pools together, such as cpu=1000,memory=4Ti,nodes=200")
	fs.Float64Var(&f.CostLimit, "cost-limit", f.CostLimit, "limit on the hourly price of the nodes of all pools together, before commitments; 0 is none")
}

// AddCommitmentsFlag registers that flag alone.
func (f *Flags) AddCommitmentsFlag(fs *pflag.FlagSet) {
	fs.StringVar(&f.CommitmentsFile, "commitments", f.CommitmentsFile, "`file` that declares usage which is paid for already, such as the cluster's share of a savings plan")
}

// Commitments reads the file, if one is named.
func (f *Flags) Commitments() ([]cloudprovider.Commitment, error) {
	if f.CommitmentsFile == "" {
		return nil, nil
	}
	return manifest.ReadCommitments(f.CommitmentsFile)
}

// Apply puts the settings that were given in the input, and leaves its other fields alone.
func (f *Flags) Apply(in *engine.Input) error {
	limits, limitsErr := parseLimits(f.ClusterLimits)
	commitments, fileErr := f.Commitments()
	if fileErr != nil {
		fileErr = fmt.Errorf("--commitments: %w", fileErr)
	}
	var costErr error
	if !(f.CostLimit >= 0) || math.IsInf(f.CostLimit, 1) {
		costErr = fmt.Errorf("--cost-limit is %v; it must be a number of 0 or more", f.CostLimit)
	}
	if err := errors.Join(limitsErr, costErr, fileErr); err != nil {
		return err
	}
	if f.CommitmentsFile != "" {
		in.Commitments = commitments
	}
	if len(limits) > 0 {
		in.ClusterLimits = limits
	}
	if f.CostLimit > 0 {
		in.CostLimit = f.CostLimit
	}
	return nil
}

func parseLimits(text string) (corev1.ResourceList, error) {
	limits := corev1.ResourceList{}
	for pair := range strings.SplitSeq(text, ",") {
		if pair = strings.TrimSpace(pair); pair == "" {
			continue
		}
		name, figure, _ := strings.Cut(pair, "=")
		name, figure = strings.TrimSpace(name), strings.TrimSpace(figure)
		amount, err := decoding.ParseQuantity(figure)
		if err != nil || amount.Sign() < 0 || len(validation.IsQualifiedName(name)) > 0 {
			return nil, fmt.Errorf("--cluster-limits has %q; each entry must be a resource and a quantity of 0 or more, such as cpu=1000 or memory=4Ti", pair)
		}
		if _, repeated := limits[corev1.ResourceName(name)]; repeated {
			return nil, fmt.Errorf("--cluster-limits has %s twice", name)
		}
		limits[corev1.ResourceName(name)] = amount
	}
	return limits, nil
}
