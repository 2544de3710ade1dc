package provider

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

func setUp(_ context.Context, _ manager.Manager, flags options) (cloudprovider.Provider, error) {
	return nil, errors.Join(flags.validate(), errors.New("the AWS provider cannot launch yet"))
}
