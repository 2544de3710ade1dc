package userdata

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

// nodeConfig is the input of nodeadm, which starts the kubelet on AL2023.
type nodeConfig struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Cluster struct {
			Name                 string `json:"name"`
			APIServerEndpoint    string `json:"apiServerEndpoint"`
			CertificateAuthority string `json:"certificateAuthority"`
			CIDR                 string `json:"cidr"`
		} `json:"cluster"`
		Instance struct {
			LocalStorage struct {
				Strategy string `json:"strategy"`
			} `json:"localStorage"`
		} `json:"instance,omitzero"`
		Kubelet struct {
			Config struct {
				awsv1.KubeletConfiguration
				RegisterWithTaints []corev1.Taint `json:"registerWithTaints,omitempty"`
			} `json:"config"`
			Flags []string `json:"flags,omitempty"`
		} `json:"kubelet"`
	} `json:"spec"`
}

func al2023(spec *awsv1.EC2NodeClassSpec, cluster Cluster, node Node) (string, error) {
	config := nodeConfig{APIVersion: "node.eks.aws/v1alpha1", Kind: "NodeConfig"}
	config.Spec.Cluster.Name = cluster.Name
	config.Spec.Cluster.APIServerEndpoint = cluster.Endpoint
	config.Spec.Cluster.CertificateAuthority = cluster.CABundle
	config.Spec.Cluster.CIDR = cluster.ServiceCIDR
	config.Spec.Instance.LocalStorage.Strategy = spec.InstanceStorePolicy

	kubelet := &config.Spec.Kubelet
	kubelet.Config.KubeletConfiguration = kubeletOf(spec, cluster, node)
	kubelet.Config.RegisterWithTaints = node.Taints
	labels, err := kubeletLabels(node.Labels)
	if err != nil {
		return "", err
	}
	if len(labels) > 0 {
		kubelet.Flags = []string{"--node-labels=" + pairs(labels, "=")}
	}

	ours, err := yaml.Marshal(config)
	if err != nil {
		return "", err
	}
	parts, err := userParts(spec.UserData, nodeConfigType)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	// nodeadm lets later parts win, and the node must match the plan.
	return archive(append(parts, newPart(nodeConfigType, string(ours)))), nil
}
