// Package userdata writes what an instance reads at boot to join the cluster.
package userdata

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/family"
)

// maxBytes is EC2's limit, before base64.
const maxBytes = 16384

var (
	// ErrTooLarge reports user data that EC2 would refuse.
	ErrTooLarge = errors.New("user data is too large")
	// ErrMalformed reports text of the user's that cannot be merged with ours.
	ErrMalformed = errors.New("spec.userData is malformed")
)

// Cluster is how to reach the control plane.
type Cluster struct {
	Name, Endpoint, CABundle, ServiceCIDR, DNS string
}

// Node is what the kubelet registers with.
type Node struct {
	Labels  map[string]string
	Taints  []corev1.Taint
	MaxPods int32
}

var renderers = map[awsv1.AMIFamily]func(*awsv1.EC2NodeClassSpec, Cluster, Node) (string, error){
	awsv1.AMIFamilyAL2023: al2023,
	awsv1.AMIFamilyCustom: func(spec *awsv1.EC2NodeClassSpec, _ Cluster, _ Node) (string, error) { return spec.UserData, nil },
}

// Supports reports whether Render knows the family.
func Supports(name awsv1.AMIFamily) bool { return renderers[name] != nil }

// Render returns the user data of the class's family. Equal inputs give equal text.
func Render(spec *awsv1.EC2NodeClassSpec, cluster Cluster, node Node) (string, error) {
	name := family.Of(spec).Name
	if !Supports(name) {
		return "", fmt.Errorf("the image family %s is not supported yet", name)
	}
	text, err := renderers[name](spec, cluster, node)
	if err != nil {
		return "", err
	}
	if len(text) > maxBytes {
		return "", fmt.Errorf("%w: with spec.userData it comes to %d bytes, and EC2 allows %d", ErrTooLarge, len(text), maxBytes)
	}
	return text, nil
}
