package inplace

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/core/kubeconfig"
)

// settle is what the API server itself allows its peers for seeing a new CRD.
const settle = 5 * time.Second

// Command returns `migrate in-place`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "in-place",
		Short: "Move a v1beta1 cluster to v1 without replacing a node",
		Long: `Move a cluster of Karpenter 0.33 to 1.0 to v1 without replacing a node.

It waits for the controller's Lease, serves a conversion webhook, stores every NodePool, NodeClaim
and class as v1, and leaves Dovetail's CRDs with no webhook. If it is interrupted, run it
again. There is no way back to v1beta1.

The API server must reach the webhook, so this usually runs as the Job that the chart's
conversionWebhook.enabled makes. --dry-run needs no webhook, and runs from anywhere.`,
		Example: "  dovetail migrate in-place --dry-run",
		Args:    cobra.NoArgs,
	}
	m := &Migration{Settle: settle}
	flags := cmd.Flags()
	var cluster kubeconfig.Source
	cluster.AddFlags(flags)
	flags.BoolVar(&m.DryRun, "dry-run", false, "say what would change and what stands in the way, and change nothing")
	service := flags.String("webhook-service", "", "`namespace/name` of a Service whose port 443 leads to this process")
	rawURL := flags.String("webhook-url", "", "https `URL` at which the API server reaches this process, in place of a Service")
	listen := flags.String("webhook-listen", ":8443", "`address` on which the webhook listens")
	flags.DurationVar(&m.Patience, "timeout", 2*time.Minute, "how long a step may go on failing")
	var lease metav1.ObjectMeta
	flags.StringVar(&lease.Name, "leader-election-name", "karpenter-leader-election", "name of the controller's Lease")
	flags.StringVar(&lease.Namespace, "leader-election-namespace", "", "namespace of the controller's Lease (default: that of the webhook's Service)")
	cmd.MarkFlagsMutuallyExclusive("webhook-service", "webhook-url")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if !m.DryRun {
			if m.Address, err = parseAddress(*service, *rawURL); err != nil {
				return err
			}
			lease.Namespace = cmp.Or(lease.Namespace, m.Address.Service.Namespace)
			if lease.Namespace == "" {
				return errors.New("give Karpenter's namespace with --leader-election-namespace, so that its Lease can be held")
			}
		}
		if m.Patience <= 0 {
			return errors.New("--timeout must be positive")
		}
		log.SetLogger(logr.Discard())
		config, err := cluster.Config().ClientConfig()
		if err != nil {
			return fmt.Errorf("finding the cluster: %w", err)
		}
		if err := m.Connect(config, lease); err != nil {
			return err
		}
		m.Out = cmd.OutOrStdout()
		m.Listen = func() (net.Listener, error) { return new(net.ListenConfig).Listen(cmd.Context(), "tcp", *listen) }
		return m.Run(cmd.Context())
	}
	return cmd
}

// Connect sets Client and Lease.
func (m *Migration) Connect(config *rest.Config, lease metav1.ObjectMeta) error {
	config = rest.CopyConfig(config)
	// Requests are made one at a time, which is limit enough.
	config.QPS, config.Timeout, config.WarningHandler = -1, time.Minute, rest.NoWarnings{}
	scheme := runtime.NewScheme()
	err := errors.Join(corev1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme))
	if err != nil {
		return err
	}
	if m.Client, err = client.New(config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	leases, err := coordination.NewForConfig(config)
	m.Lease = &resourcelock.LeaseLock{LeaseMeta: lease, Client: leases, LockConfig: resourcelock.ResourceLockConfig{Identity: "dovetail-migrate-" + rand.String(8)}}
	return err
}

func parseAddress(service, rawURL string) (Address, error) {
	if rawURL != "" {
		parsed, err := url.Parse(rawURL)
		if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" {
			return Address{}, fmt.Errorf("--webhook-url must be an https URL, not %q", rawURL)
		}
		return Address{URL: parsed}, nil
	}
	if service == "" {
		return Address{}, errors.New("give --webhook-service or --webhook-url, or use --dry-run; the chart's conversionWebhook.enabled sets this up")
	}
	namespace, name, _ := strings.Cut(service, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Label(name)) > 0 {
		return Address{}, fmt.Errorf("--webhook-service must be namespace/name, not %q", service)
	}
	return Address{Service: types.NamespacedName{Namespace: namespace, Name: name}}, nil
}
