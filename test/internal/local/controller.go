package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
)

// tokenLife outlasts a cluster that `make up` left running.
const tokenLife = 365 * 24 * time.Hour

// Pod is what a kubelet would give the controller's container.
type Pod struct {
	// Program, if set, is run in the place of bin/dovetail.
	Program   string
	Args, Env []string
	// Kubeconfig is the path of a file with the ServiceAccount's token and namespace.
	Kubeconfig string
}

// PodOf reads the Deployment of a release, and gets a token for its ServiceAccount.
func (c *Cluster) PodOf(ctx context.Context, release string) (*Pod, error) {
	var deployments appsv1.DeploymentList
	err := c.Client.List(ctx, &deployments, client.InNamespace(Namespace), client.MatchingLabels{"app.kubernetes.io/instance": release})
	if err != nil {
		return nil, err
	}
	if len(deployments.Items) != 1 {
		return nil, fmt.Errorf("release %s has %d Deployments", release, len(deployments.Items))
	}
	spec := deployments.Items[0].Spec.Template.Spec
	pod := &Pod{Args: spec.Containers[0].Args, Kubeconfig: c.Kubeconfig + "-" + release}
	if pod.Env, err = environment(spec.Containers[0]); err != nil {
		return nil, err
	}
	return pod, c.writeKubeconfig(ctx, pod.Kubeconfig, spec.ServiceAccountName)
}

func environment(container corev1.Container) ([]string, error) {
	var env []string
	for _, variable := range container.Env {
		value := variable.Value
		if variable.ValueFrom != nil {
			ref := variable.ValueFrom.ResourceFieldRef
			if ref == nil {
				return nil, fmt.Errorf("%s comes from a source that is not simulated", variable.Name)
			}
			bound, name, _ := strings.Cut(ref.Resource, ".")
			// An absent limit reads as 0 here, and as the node's size in a pod.
			amount := lo.Ternary(bound == "limits", container.Resources.Limits, container.Resources.Requests)[corev1.ResourceName(name)]
			value = fmt.Sprint(amount.MilliValue() / ref.Divisor.MilliValue())
		}
		env = append(env, variable.Name+"="+value)
	}
	return env, nil
}

func (c *Cluster) writeKubeconfig(ctx context.Context, path, serviceAccount string) error {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLife.Seconds()))}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: serviceAccount}}
	if err := c.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return fmt.Errorf("getting a token for ServiceAccount %s: %w", serviceAccount, err)
	}
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	if err != nil {
		return err
	}
	current := config.Contexts[config.CurrentContext]
	current.Namespace = Namespace
	config.AuthInfos = map[string]*clientcmdapi.AuthInfo{current.AuthInfo: {Token: request.Status.Token}}
	return clientcmd.WriteToFile(*config, path)
}

// RunPod runs bin/dovetail as the pod would, with further flags, and logs to NAME.log. The probe
// and metrics servers are off unless the flags give them ports, since they listen beyond loopback.
func (c *Cluster) RunPod(name string, pod *Pod, flags ...string) (*testenv.Process, error) {
	cmd, err := c.podCommand(pod, flags)
	if err != nil {
		return nil, err
	}
	return c.Run(name, cmd)
}

func (c *Cluster) podCommand(pod *Pod, flags []string) (*exec.Cmd, error) {
	cmd, err := command(context.Background(), slices.Concat(pod.Args, []string{"--metrics-port=0", "--health-probe-port=0"}, flags)...)
	if err != nil {
		return nil, err
	}
	cmd.Path = cmp.Or(pod.Program, cmd.Path)
	cmd.Env = slices.Concat(cmd.Env, pod.Env, c.cloudEnv, []string{"KUBECONFIG=" + pod.Kubeconfig})
	return cmd, nil
}

// StartController runs the release's pod with further flags, first killing the one that runs. It
// takes the Lease only if given --disable-leader-election=false, since a killed holder's would
// keep its successor waiting.
func (c *Cluster) StartController(flags ...string) (err error) {
	c.KillController()
	if c.command, err = c.podCommand(c.pod, slices.Concat([]string{"--disable-leader-election"}, c.flags, flags)); err != nil {
		return err
	}
	c.controller, err = c.Run("dovetail", c.command)
	return err
}

// KillController ends bin/dovetail with SIGKILL.
func (c *Cluster) KillController() {
	if c.controller != nil {
		c.controller.Kill()
		c.controller = nil
	}
}

// ControllerPID is the process ID of the controller that runs.
func (c *Cluster) ControllerPID() int { return c.command.Process.Pid }

// Err reports a controller that has ended unasked.
func (c *Cluster) Err() error {
	if c.controller == nil {
		return nil
	}
	return c.controller.Err()
}

// denial is the API server's wording for a call that no role allows. It also answers Forbidden
// for other reasons, as when a namespace is being deleted.
var denial = regexp.MustCompile(`User \S+ cannot \w+ (resource \S+ in API group [\\"]+[\w.]*[\\"]*|path \S+)`)

// Denials returns, once each, the calls that RBAC has refused, according to the logs named dovetail*.log.
func (c *Cluster) Denials() ([]string, error) {
	var denials []string
	logs, err := filepath.Glob(filepath.Join(c.logDir, "dovetail*.log"))
	for _, path := range logs {
		log, readErr := os.ReadFile(path)
		err = errors.Join(err, readErr)
		denials = append(denials, denial.FindAllString(string(log), -1)...)
	}
	return lo.Uniq(denials), err
}
