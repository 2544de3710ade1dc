// Package cluster finds out what a node must know to join the cluster.
package cluster

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/netip"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Cluster describes the control plane. EKS is asked only for what nothing else supplies, so
// that a cluster outside EKS can run Custom images.
type Cluster struct {
	EKS    eks.DescribeClusterAPIClient
	Server discovery.ServerVersionInterface
	// VersionFromEKS takes the Kubernetes version from EKS and not from Server.
	VersionFromEKS bool

	Name string
	// Endpoint, CABundle (in base64) and DNS are filled in by Discover, if empty. DNS may stay empty.
	Endpoint string
	CABundle string
	DNS      string

	serviceCIDR atomic.Pointer[string]
}

// Discover fills in the fields that flags left empty. Call it once, before any other use.
func (c *Cluster) Discover(ctx context.Context, config *rest.Config, reader client.Reader) error {
	if c.CABundle == "" {
		config = rest.CopyConfig(config)
		if err := rest.LoadTLSFiles(config); err != nil {
			return fmt.Errorf("reading the API server's certificate authority: %w", err)
		}
		c.CABundle = base64.StdEncoding.EncodeToString(config.CAData)
	}
	if c.Endpoint == "" || c.CABundle == "" {
		described, err := c.describe(ctx)
		if err != nil {
			return fmt.Errorf("%w; outside EKS, set --cluster-endpoint and --cluster-ca-bundle", err)
		}
		c.Endpoint = cmp.Or(c.Endpoint, aws.ToString(described.Endpoint))
		c.CABundle = cmp.Or(c.CABundle, aws.ToString(lo.FromPtr(described.CertificateAuthority).Data))
	}

	var dns corev1.Service
	switch err := reader.Get(ctx, client.ObjectKey{Namespace: "kube-system", Name: "kube-dns"}, &dns); {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		log.FromContext(ctx).Info("Nodes will work out the cluster's DNS address themselves", "cause", err.Error())
	case err != nil:
		return fmt.Errorf("reading Service kube-system/kube-dns: %w", err)
	case dns.Spec.ClusterIP != corev1.ClusterIPNone:
		c.DNS = cmp.Or(c.DNS, dns.Spec.ClusterIP)
	}
	return nil
}

// IPv6 reports whether pods and services have IPv6 addresses.
func (c *Cluster) IPv6() bool {
	address, err := netip.ParseAddr(c.DNS)
	return err == nil && address.Is6()
}

// ServiceCIDR returns the range of Services' addresses. It never changes, so EKS is asked once.
func (c *Cluster) ServiceCIDR(ctx context.Context) (string, error) {
	if cidr := c.serviceCIDR.Load(); cidr != nil {
		return *cidr, nil
	}
	described, err := c.describe(ctx)
	if err != nil {
		return "", err
	}
	network := lo.FromPtr(described.KubernetesNetworkConfig)
	cidr := cmp.Or(aws.ToString(network.ServiceIpv6Cidr), aws.ToString(network.ServiceIpv4Cidr))
	if cidr == "" {
		return "", fmt.Errorf("EKS gives no service CIDR for cluster %s", c.Name)
	}
	c.serviceCIDR.Store(&cidr)
	return cidr, nil
}

// Version returns the control plane's present minor version, such as 1.33.
func (c *Cluster) Version(ctx context.Context) (string, error) {
	if c.VersionFromEKS {
		described, err := c.describe(ctx)
		return aws.ToString(described.Version), err
	}
	info, err := c.Server.ServerVersion()
	if err != nil {
		return "", fmt.Errorf("reading the API server's version: %w", err)
	}
	parsed, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return "", fmt.Errorf("reading the API server's version: %w", err)
	}
	return fmt.Sprintf("%d.%d", parsed.Major(), parsed.Minor()), nil
}

func (c *Cluster) describe(ctx context.Context) (types.Cluster, error) {
	out, err := c.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &c.Name})
	if err != nil {
		return types.Cluster{}, fmt.Errorf("describing EKS cluster %s: %w", c.Name, err)
	}
	return lo.FromPtr(out.Cluster), nil
}
