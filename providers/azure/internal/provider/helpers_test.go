package provider

import (
	"context"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
)

func classNamed(name string) *v1beta1.AKSNodeClass {
	class := &v1beta1.AKSNodeClass{}
	class.Name = name
	return class
}

// offered returns the size's offering in the first zone, as the class's catalogue has it now.
func offered(ctx context.Context, p *provider, class, size, capacityType string) cloudprovider.Choice {
	t := lo.Must(lo.Find(lo.Must(p.Catalog(ctx, classNamed(class))).InstanceTypes, func(t *cloudprovider.InstanceType) bool { return t.Name == size }))
	return cloudprovider.Choice{Type: t, Offering: lo.Must(lo.Find(t.Offerings, func(o cloudprovider.Offering) bool {
		return o.Zone == "eastus-1" && o.CapacityType == capacityType
	}))}
}

// requestFor asks for the one choice in the class "default", and records nothing.
func requestFor(choice cloudprovider.Choice) cloudprovider.LaunchRequest {
	claim := &v1.NodeClaim{}
	claim.Spec.NodeClassRef.Name = "default"
	return cloudprovider.LaunchRequest{
		Claim: claim, Class: classNamed("default"), Choices: []cloudprovider.Choice{choice},
		Record: func(context.Context, *cloudprovider.LaunchRecord) error { return nil },
	}
}
