package fake

import (
	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

// Class returns a minimal valid class named default, with the YAML laid over its spec.
func Class(spec string) *awsv1.EC2NodeClass {
	class := &awsv1.EC2NodeClass{Spec: awsv1.EC2NodeClassSpec{Role: "node"}}
	class.Name = "default"
	lo.Must0(yaml.UnmarshalStrict([]byte(spec), &class.Spec))
	if class.Spec.InstanceProfile != "" {
		class.Spec.Role = ""
	}
	if class.Spec.AMISelectorTerms == nil {
		class.Spec.AMISelectorTerms = []awsv1.AMISelectorTerm{{Alias: "al2023@latest"}}
	}
	if class.Spec.SubnetSelectorTerms == nil {
		class.Spec.SubnetSelectorTerms = []awsv1.SubnetSelectorTerm{{Tags: awsv1.TagSelector{"discovery": "demo"}}}
	}
	if class.Spec.SecurityGroupSelectorTerms == nil {
		class.Spec.SecurityGroupSelectorTerms = []awsv1.SecurityGroupSelectorTerm{{Tags: awsv1.TagSelector{"discovery": "demo"}}}
	}
	return class
}
