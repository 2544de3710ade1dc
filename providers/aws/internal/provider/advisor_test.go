package provider

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

var _ = DescribeTable("An image counts as unpinned",
	func(term awsv1.AMISelectorTerm, warnings int) {
		Expect(advisor.Class(&awsv1.EC2NodeClass{Spec: awsv1.EC2NodeClassSpec{AMISelectorTerms: []awsv1.AMISelectorTerm{term}}})).To(HaveLen(warnings))
	},
	Entry("if its alias is the latest", awsv1.AMISelectorTerm{Alias: "bottlerocket@latest"}, 1),
	Entry("if its name is open-ended", awsv1.AMISelectorTerm{Name: "amazon-eks-node-al2023-x86_64-standard-1.33-*"}, 1),
	Entry("if its parameter is the recommended one", awsv1.AMISelectorTerm{SSMParameter: "/aws/service/eks/optimized-ami/1.33/amazon-linux-2/recommended/image_id"}, 1),
	Entry("but not with a release", awsv1.AMISelectorTerm{Alias: "al2023@v20250620"}, 0),
	Entry("but not if only the architecture is open", awsv1.AMISelectorTerm{Name: "amazon-eks-node-al2023-*-standard-1.33-v20250620"}, 0),
	Entry("but not for Windows, which has no other", awsv1.AMISelectorTerm{Alias: "windows2022@latest"}, 0),
	Entry("but not if the user promotes it", awsv1.AMISelectorTerm{SSMParameter: "/platform/latest"}, 0),
)
