package provider

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("On-demand prices are asked", func(region string, isolated bool, want string) {
	asked := ""
	if client, ok := liveTypes(aws.Config{Region: region}, options{isolatedVPC: isolated}, nil).Pricing.(*pricing.Client); ok {
		asked = client.Options().Region
	}
	Expect(asked).To(Equal(want))
},
	Entry("in Frankfurt for Europe", "eu-west-1", false, "eu-central-1"),
	Entry("in Mumbai for Asia", "ap-northeast-1", false, "ap-south-1"),
	Entry("in Ningxia for China", "cn-north-1", false, "cn-northwest-1"),
	Entry("in Virginia for the rest", "sa-east-1", false, "us-east-1"),
	Entry("nowhere for GovCloud", "us-gov-west-1", false, ""),
	Entry("nowhere from an isolated VPC", "us-east-1", true, ""),
)
