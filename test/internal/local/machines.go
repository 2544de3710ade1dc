package local

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
)

// machines joins the simulator's instances to simulated kubelets.
type machines struct {
	*testenv.Kubelets
	client client.Writer
	life   context.Context
}

// End plays the cloud controller, which deletes the Node of an instance that is gone.
func (m machines) End(nodeName string) {
	m.Halt(nodeName)
	_ = wait.PollUntilContextCancel(m.life, time.Second, true, func(ctx context.Context) (bool, error) {
		return client.IgnoreNotFound(m.client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}})) == nil, nil
	})
}
