// Package kubeconfig finds the cluster in the same way for the controller and for every command,
// a provider's included: through --kubeconfig, KUBECONFIG, ~/.kube/config or the pod's service
// account, in that order.
package kubeconfig

import (
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
)

// Source says which cluster is meant. The zero value is the one that kubectl would use.
type Source struct {
	// Path, if set, is the only file that is read.
	Path      string
	Overrides clientcmd.ConfigOverrides
}

// AddFlags registers --kubeconfig and --context.
func (s *Source) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.Path, clientcmd.RecommendedConfigPathFlag, "", "kubeconfig `file` of the cluster")
	flags.StringVar(&s.Overrides.CurrentContext, clientcmd.FlagContext, "", "kubeconfig context of the cluster")
}

// Config returns the configuration, which reads the files when it is first used. Call it once
// flags are parsed.
func (s *Source) Config() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.Path
	// Migration would write to the user's home directory.
	rules.MigrationRules = nil
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &s.Overrides)
}
