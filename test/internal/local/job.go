package local

import (
	"context"
	"fmt"
	"os/exec"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// JobOf prepares bin/dovetail as the one Job of a release would run it: with its arguments, and
// as its ServiceAccount.
func (c *Cluster) JobOf(ctx context.Context, release string) (*exec.Cmd, error) {
	var jobs batchv1.JobList
	if err := c.Client.List(ctx, &jobs, client.InNamespace(Namespace), client.MatchingLabels{"app.kubernetes.io/instance": release}); err != nil {
		return nil, err
	}
	if len(jobs.Items) != 1 {
		return nil, fmt.Errorf("release %s has %d Jobs", release, len(jobs.Items))
	}
	spec, kubeconfig := jobs.Items[0].Spec.Template.Spec, c.Kubeconfig+"-"+release+"-job"
	cmd, err := command(ctx, spec.Containers[0].Args...)
	if err != nil {
		return nil, err
	}
	cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfig)
	return cmd, c.writeKubeconfig(ctx, kubeconfig, spec.ServiceAccountName)
}
