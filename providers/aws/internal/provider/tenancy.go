package provider

import (
	"context"
	"errors"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instancetype"
)

// byTenancy indexes the pods and NodeClaims that ask for dedicated tenancy, and no others.
const byTenancy, dedicated = "tenancy", "dedicated"

// watchTenancy returns a function that reports whether any pod or NodeClaim asks for dedicated tenancy.
func watchTenancy(ctx context.Context, objects cache.Cache) (func() bool, error) {
	err := errors.Join(objects.IndexField(ctx, &corev1.Pod{}, byTenancy, tenancyOf), objects.IndexField(ctx, &v1.NodeClaim{}, byTenancy, tenancyOf))
	return func() bool {
		var pods corev1.PodList
		var claims v1.NodeClaimList
		one := []client.ListOption{client.MatchingFields{byTenancy: dedicated}, client.Limit(1), client.UnsafeDisableDeepCopy}
		if err := errors.Join(objects.List(ctx, &pods, one...), objects.List(ctx, &claims, one...)); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Could not look for pods and NodeClaims that ask for dedicated tenancy")
		}
		return len(pods.Items)+len(claims.Items) > 0
	}, err
}

func tenancyOf(object client.Object) []string {
	wanted := false
	switch o := object.(type) {
	case *corev1.Pod:
		wanted = instancetype.PodWantsDedicated(&o.Spec)
	case *v1.NodeClaim:
		wanted = instancetype.ClaimWantsDedicated(o)
	}
	return lo.Ternary(wanted, []string{dedicated}, nil)
}
