package doctor

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// checkReadable names the pools and NodeClaims that the controller sets aside. Classes have their own sections.
func (d *Doctor) checkReadable(ctx context.Context) {
	for _, of := range []struct {
		kind string
		list client.ObjectList
	}{{"NodePool", &v1.NodePoolList{}}, {"NodeClaim", &v1.NodeClaimList{}}} {
		if err := d.Kubernetes.List(ctx, of.list); err != nil {
			d.skip(of.kind+"s", err)
			continue
		}
		sound := true
		_ = meta.EachListItem(of.list, func(item runtime.Object) error {
			sound = d.readable(of.kind, item.(client.Object)) && sound
			return nil
		})
		if sound {
			d.pass("every %s can be read", of.kind)
		}
	}
}

// readable reports a problem for an object that was read without some of its fields.
func (d *Doctor) readable(kind string, object client.Object) bool {
	err := v1.Unreadable(object)
	if err != nil {
		fix := "kubectl edit " + strings.ToLower(kind) + " " + object.GetName()
		if kind == "NodeClaim" {
			fix += " --subresource=status. Its spec cannot change: for a fault there, delete the NodeClaim, which replaces its node"
		}
		d.report(problem, kind+" "+object.GetName()+" cannot be read, so it is set aside: "+err.Error(), fix)
	}
	return err == nil
}
