package local

import (
	"context"
	"path/filepath"
)

// CRDRelease is the Helm release that holds the CRDs of a [Checkout].
const CRDRelease = "dovetail-crd"

// Checkout is the absolute path of another version's source, in which bin/dovetail has been built.
type Checkout string

// Binary returns the path of its bin/dovetail.
func (c Checkout) Binary() string { return filepath.Join(string(c), "bin", "dovetail") }

func (c Checkout) chart(name string) string { return filepath.Join(string(c), "charts", name) }

// installCheckout installs both charts, as the manual says.
func (c *Cluster) installCheckout(ctx context.Context, checkout Checkout, helmArgs []string) error {
	if _, err := c.Helm(ctx, "install", CRDRelease, checkout.chart("dovetail-crd"), "--wait"); err != nil {
		return err
	}
	if err := c.installAWS(ctx, Release, checkout.chart("dovetail"), helmArgs); err != nil {
		return err
	}
	c.pod.Program = checkout.Binary()
	return nil
}

// DovetailOf is [Cluster.Dovetail] with the checkout's binary.
func (c *Cluster) DovetailOf(ctx context.Context, checkout Checkout, args ...string) (string, error) {
	cmd, err := command(ctx, append(args, "--kubeconfig="+c.Kubeconfig)...)
	if err != nil {
		return "", err
	}
	cmd.Path = checkout.Binary()
	printed, err := collect(cmd, nil)
	return string(printed), err
}
