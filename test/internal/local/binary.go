package local

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
)

// binary returns the path of bin/dovetail, or of the program that DOVETAIL_BINARY names instead.
func binary() (string, error) {
	if other := os.Getenv("DOVETAIL_BINARY"); other != "" {
		if _, err := os.Stat(other); err != nil {
			return "", fmt.Errorf("DOVETAIL_BINARY: %w", err)
		}
		return filepath.Abs(other)
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	built := filepath.Join(root, "bin", "dovetail")
	if _, err := os.Stat(built); err != nil {
		return "", fmt.Errorf("run `make build` first: %w", err)
	}
	return built, nil
}

// command prepares bin/dovetail. It inherits no environment, so neither the user's AWS
// account nor their cluster is within its reach.
func command(ctx context.Context, args ...string) (*exec.Cmd, error) {
	path, err := binary()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(dummyAccountEnv(), "KUBECONFIG="+os.DevNull)
	return cmd, nil
}

func dummyAccountEnv() []string {
	return []string{
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_ACCESS_KEY_ID=simulated", "AWS_SECRET_ACCESS_KEY=simulated", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_REGION=" + awssim.Region,
	}
}

// AccountEnv returns the variables, as NAME=value, that lead a program to the simulated account.
func (c *Cluster) AccountEnv() []string { return slices.Concat(c.cloudEnv, dummyAccountEnv()) }

// CheckFlags returns the controller's own message if it refuses the flags. It needs no cluster, and
// so misses the faults that the controller finds only once it has one.
func CheckFlags(ctx context.Context, flags []string) error {
	// Only the controller has the first flag, so a word among the others cannot start a command.
	cmd, err := command(ctx, append([]string{"--disable-leader-election"}, flags...)...)
	if err != nil {
		return err
	}
	said, err := cmd.CombinedOutput()
	switch {
	case bytes.Contains(said, []byte("found no cluster")): // It looks for one after it has checked its flags.
		return nil
	case len(said) == 0:
		return err
	}
	return fmt.Errorf("the controller does not run with these flags:\n%s", bytes.TrimSpace(said))
}

// output runs a command of bin/dovetail. It returns what was printed even with an error.
func output(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	cmd, err := command(ctx, args...)
	if err != nil {
		return nil, err
	}
	return collect(cmd, input)
}

func collect(cmd *exec.Cmd, input []byte) ([]byte, error) {
	var complaints bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaints
	printed, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", filepath.Base(cmd.Path), cmd.Args[1], err, bytes.TrimSpace(complaints.Bytes()))
	}
	return printed, err
}

// clusterCRDs returns those that the binary prints, and the CRD chart's ProvisioningRequest.
func clusterCRDs(ctx context.Context) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	printed, err := output(ctx, nil, "crds")
	if err != nil {
		return nil, err
	}
	root, err := Root()
	if err != nil {
		return nil, err
	}
	requests, err := os.ReadFile(filepath.Join(root, "charts", "dovetail-crd", "files", "provisioningrequests.yaml"))
	if err != nil {
		return nil, err
	}
	objects, err := Decode(bytes.NewReader(fmt.Appendf(printed, "\n---\n%s", requests)))
	crds := make([]*apiextensionsv1.CustomResourceDefinition, len(objects))
	for i, object := range objects {
		crds[i] = &apiextensionsv1.CustomResourceDefinition{}
		err = errors.Join(err, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, crds[i]))
	}
	return crds, err
}

// Plan is a summary of what `dovetail plan` prints.
type Plan struct {
	Nodes, Placed, Unplaced int
	// Cost is at the simulator's prices, without disks, as [Fleet.Cost] is.
	Cost float64
}

// Plan runs `dovetail plan` on the objects alone, in the zones that the cluster's classes have found.
func (c *Cluster) Plan(ctx context.Context, objects []*unstructured.Unstructured) (Plan, error) {
	var input bytes.Buffer
	for _, object := range objects {
		if object.GetKind() == classKind {
			live, err := c.get(ctx, object)
			if err != nil {
				return Plan{}, err
			}
			object = live
		}
		if err := json.NewEncoder(&input).Encode(object); err != nil {
			return Plan{}, err
		}
	}
	const someUnplaced = 2
	printed, err := output(ctx, input.Bytes(), "plan", "-f", "-", "-o", "json")
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != someUnplaced) {
		return Plan{}, err
	}
	return c.summarize(printed)
}

func (c *Cluster) summarize(printed []byte) (Plan, error) {
	var full struct {
		Nodes []struct {
			InstanceType, Zone, CapacityType string
			Pods                             map[string]int
		}
		Unplaced []struct{ Count int }
	}
	if err := json.Unmarshal(printed, &full); err != nil {
		return Plan{}, fmt.Errorf("reading the plan: %w", err)
	}
	plan := Plan{Nodes: len(full.Nodes)}
	for _, node := range full.Nodes {
		price, sold := c.AWS.Price(awssim.Offering{Type: node.InstanceType, Zone: node.Zone, CapacityType: node.CapacityType})
		if !sold {
			return Plan{}, fmt.Errorf("the plan has a %s %s in %s, which is not sold", node.CapacityType, node.InstanceType, node.Zone)
		}
		plan.Cost += price
		for _, count := range node.Pods {
			plan.Placed += count
		}
	}
	for _, workload := range full.Unplaced {
		plan.Unplaced += workload.Count
	}
	return plan, nil
}

// Command runs a command of bin/dovetail against this cluster and its simulated account. It
// returns what was printed even with an error.
func (c *Cluster) Command(ctx context.Context, input string, args ...string) (string, error) {
	cmd, err := command(ctx, args...)
	if err != nil {
		return "", err
	}
	cmd.Env = slices.Concat(cmd.Env, c.cloudEnv, []string{"KUBECONFIG=" + c.Kubeconfig, "CLUSTER_NAME=" + ClusterName})
	printed, err := collect(cmd, []byte(input))
	return string(printed), err
}

// Dovetail runs a command of bin/dovetail against the cluster, and returns what it printed.
func (c *Cluster) Dovetail(ctx context.Context, args ...string) (string, error) {
	printed, err := output(ctx, nil, append(args, "--kubeconfig="+c.Kubeconfig)...)
	return string(printed), err
}
