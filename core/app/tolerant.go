package app

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/dovetail-autoscaler/dovetail/core/internal/tolerant"
)

// Tolerant returns a configuration with which a provider's command reads the scheme's custom
// resources as the controller does: one that does not decode fails no list, but comes without
// its malformed fields. Check each with v1.Unreadable before use, and patch it but never update it.
func Tolerant(config *rest.Config, scheme *runtime.Scheme) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(tolerant.Transport(scheme))
	return config
}
