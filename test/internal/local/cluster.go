// Package local runs the cluster that the demo, the live benchmark and the end-to-end tests
// share: a real control plane, the AWS simulator, simulated kubelets and the unmodified
// bin/dovetail, which runs with the permissions and settings that its Helm chart gives it.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/azsim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
)

// ClusterName is the EKS cluster's name, and the value of the discovery tag on its subnets and security group.
const ClusterName = "demo"

// Options configures [Start].
type Options struct {
	// LogDir keeps the log of each program.
	LogDir string
	// BootSpread is the span over which the nodes of one launch register.
	BootSpread time.Duration
	Seed       uint64
	// ControllerFlags are added to the chart's arguments, at every start.
	ControllerFlags []string
	// HelmArgs, such as --set, are added to the chart's installation.
	HelmArgs []string
	// Checkout, if set, is installed and run in the place of this checkout, until the next [Cluster.UseRelease]. It works only on AWS.
	Checkout Checkout
	// Azure, if set, makes it an AKS cluster that runs bin/dovetail-azure. What counts instances or runs commands works only on AWS.
	Azure *azsim.Settings
}

// Cluster is a running local cluster.
type Cluster struct {
	*testenv.Cluster
	// One of AWS and Azure is nil.
	AWS   *awssim.Simulator
	Azure *AzureAccount
	// Client is an administrator's, and reads from the API server.
	Client client.Client

	logDir   string
	flags    []string
	endpoint *httptest.Server
	// cloudEnv leads a program to the simulated account.
	cloudEnv   []string
	watches    informers.SharedInformerFactory
	cancel     context.CancelFunc
	controller *testenv.Process
	command    *exec.Cmd
	pod        *Pod

	availability *availability
	lives        *lives
	bootTimes    atomic.Pointer[bootTimes]
}

// Root returns the top of the repository that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the working directory is not in Dovetail's repository")
}

// ToolsDir returns the absolute path of the folder that `make tools` fills.
func ToolsDir() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	return filepath.Abs(cmp.Or(os.Getenv("DOVETAIL_TOOLS"), filepath.Join(root, ".tools", "bin")))
}

// LogDir returns the directory for the logs of a suite. It panics outside the repository.
func LogDir(suite string) string { return filepath.Join(lo.Must(Root()), ".local", suite) }

// Start returns once the controller has been started. The context bounds only the start-up.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	ctrllog.SetLogger(logr.Discard())
	var crds []*apiextensionsv1.CustomResourceDefinition
	if options.Azure == nil && options.Checkout == "" {
		var err error
		if crds, err = clusterCRDs(ctx); err != nil {
			return nil, err
		}
	}
	if err := clearLogs(options.LogDir); err != nil {
		return nil, err
	}
	plane, err := testenv.Start(ctx, testenv.Options{
		CRDs: crds, Scheduler: true, ControllerManager: true, AuditPolicy: auditPolicy, LogDir: options.LogDir,
	})
	if err != nil {
		return nil, err
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c := &Cluster{Cluster: plane, logDir: options.LogDir, flags: options.ControllerFlags, cancel: cancel}
	if err := c.start(ctx, life, options); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func clearLogs(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) && dir != "" {
		return nil
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".log" {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func (c *Cluster) start(ctx, life context.Context, options Options) error {
	root, err := Root()
	if err != nil {
		return err
	}
	config := rest.CopyConfig(c.Config)
	config.WarningHandler = rest.NoWarnings{}
	if c.Client, err = client.New(config, client.Options{}); err != nil {
		return err
	}
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	if options.Azure != nil {
		err = c.startAzure(ctx, life, root, options)
	} else {
		err = c.startAWS(ctx, life, kube, root, options)
	}
	if err != nil {
		return err
	}
	if err := c.watch(ctx, life, kube); err != nil {
		return err
	}
	return c.StartController()
}

func (c *Cluster) startAWS(ctx, life context.Context, kube kubernetes.Interface, root string, options Options) error {
	version, err := kube.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("reading the API server's version: %w", err)
	}
	kubelets, err := c.StartKubelets(ctx, testenv.KubeletOptions{CSIDriver: "ebs.csi.aws.com", CSIZoneLabel: "topology.ebs.csi.aws.com/zone"})
	if err != nil {
		return err
	}
	c.AWS, err = awssim.New(awssim.Options{
		TypesFile:  filepath.Join(root, "providers", "aws", "internal", "ec2data", "us-east-1.csv"),
		Cluster:    awssim.Cluster{Name: ClusterName, Endpoint: c.Config.Host, CA: c.Config.CAData, Version: version.Major + "." + version.Minor},
		Machines:   machines{kubelets, c.Client, life, &c.bootTimes},
		BootSpread: options.BootSpread, Seed: options.Seed, Lag: time.Second,
	})
	if err != nil {
		return err
	}
	c.endpoint = httptest.NewServer(c.AWS)
	c.cloudEnv = []string{"AWS_ENDPOINT_URL=" + c.endpoint.URL}
	if options.Checkout != "" {
		return c.installCheckout(ctx, options.Checkout, options.HelmArgs)
	}
	return c.InstallChart(ctx, Release, options.HelmArgs...)
}

// Stop ends everything. The logs remain.
func (c *Cluster) Stop() {
	c.cancel()
	c.Cluster.Stop()
	if c.endpoint != nil {
		c.endpoint.Close()
	}
	if c.Azure != nil {
		c.Azure.Close()
	}
}
