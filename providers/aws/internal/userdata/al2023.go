package userdata

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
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
	kubelet.Config.KubeletConfiguration = lo.FromPtr(spec.Kubelet)
	kubelet.Config.MaxPods = &node.MaxPods
	kubelet.Config.RegisterWithTaints = node.Taints
	if len(kubelet.Config.ClusterDNS) == 0 && cluster.DNS != "" {
		kubelet.Config.ClusterDNS = []string{cluster.DNS}
	}
	labels, err := labelList(node.Labels)
	if err != nil {
		return "", err
	}
	if labels != "" {
		kubelet.Flags = []string{"--node-labels=" + labels}
	}

	ours, err := yaml.Marshal(config)
	if err != nil {
		return "", err
	}
	parts, err := userParts(spec.UserData)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	// nodeadm lets later parts win, and the node must match the plan.
	return archive(append(parts, newPart(nodeConfigType, string(ours)))), nil
}

// labelList returns the value of --node-labels. It reaches a command line unquoted, so it
// holds nothing but valid labels. A kubelet refuses to start with most keys in Kubernetes'
// own domains; those are put on the Node when it is registered.
func labelList(labels map[string]string) (string, error) {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(labels[key])...); len(faults) > 0 {
			return "", fmt.Errorf("label %q=%q: %s", key, labels[key], faults[0])
		}
		domain, _, prefixed := strings.Cut("."+key, "/")
		if prefixed && (strings.HasSuffix(domain, ".kubernetes.io") || strings.HasSuffix(domain, ".k8s.io")) {
			continue
		}
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ","), nil
}
