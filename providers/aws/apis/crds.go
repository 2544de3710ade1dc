// Package apis holds the CustomResourceDefinition of EC2NodeClass.
package apis

import (
	_ "embed"

	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:generate controller-gen object crd paths=./v1/... output:crd:dir=crds

//go:embed crds/karpenter.k8s.aws_ec2nodeclasses.yaml
var nodeClassYAML []byte

// CRDs returns a new copy of the EC2NodeClass definition.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	lo.Must0(yaml.Unmarshal(nodeClassYAML, crd))
	return []*apiextensionsv1.CustomResourceDefinition{crd}
}
