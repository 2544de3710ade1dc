package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

const installCRDs = "dovetail crds | kubectl apply --server-side --force-conflicts -f -"

func (d *Doctor) checkCRDs(ctx context.Context) {
	for _, name := range []string{"nodepools." + v1.Group, "nodeclaims." + v1.Group, "ec2nodeclasses." + awsv1.Group} {
		var crd apiextensionsv1.CustomResourceDefinition
		err := d.Kubernetes.Get(ctx, client.ObjectKey{Name: name}, &crd)
		current, _ := lo.Find(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == "v1" })
		older := lo.Without(crd.Status.StoredVersions, "v1")
		switch {
		case apierrors.IsNotFound(err):
			d.report(problem, "CRD "+name+" is not installed", installCRDs)
		case err != nil:
			d.skip("CRD "+name, err)
		case !current.Served || !current.Storage:
			d.report(problem, "CRD "+name+" does not serve and store v1",
				"upgrade Karpenter to 1.1, which converts the stored objects, before replacing it. Applying new CRDs over them would lose fields")
		case len(older) > 0:
			d.report(problem, fmt.Sprintf("CRD %s may still hold objects stored as %s", name, strings.Join(older, ", ")),
				"while Karpenter 1.0 runs, rewrite each object (kubectl get "+name+" -o yaml | kubectl replace -f -), then set the CRD's status.storedVersions to [v1]")
		case lo.FromPtr(crd.Spec.Conversion).Strategy == apiextensionsv1.WebhookConverter:
			d.report(problem, "CRD "+name+" converts through a webhook, which Dovetail does not serve",
				"kubectl patch crd "+name+` --type=merge -p '{"spec":{"conversion":{"strategy":"None","webhook":null}}}', then `+installCRDs)
		default:
			d.pass("CRD %s serves and stores v1", name)
		}
	}
}

func (d *Doctor) checkWebhooks(ctx context.Context) {
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "admissionregistration.k8s.io/v1", Kind: kind + "List"}}
		if err := d.Kubernetes.List(ctx, list); err != nil {
			d.skip("left-over "+kind+"s", err)
			continue
		}
		left := lo.Filter(list.Items, func(w metav1.PartialObjectMetadata, _ int) bool {
			return strings.HasSuffix(w.Name, "."+v1.Group) || strings.HasSuffix(w.Name, "."+awsv1.Group)
		})
		for _, webhook := range left {
			d.report(problem, fmt.Sprintf("%s %s is Karpenter's, and will refuse writes once nothing serves it", kind, webhook.Name),
				"kubectl delete "+strings.ToLower(kind)+" "+webhook.Name)
		}
		if len(left) == 0 {
			d.pass("no %s is left over from Karpenter", kind)
		}
	}
}

func (d *Doctor) checkAutoscalers(ctx context.Context) {
	var deployments appsv1.DeploymentList
	if err := d.Kubernetes.List(ctx, &deployments); err != nil {
		d.skip("other autoscalers", err)
		return
	}
	alone := true
	for _, deployment := range deployments.Items {
		// Dovetail keeps the Deployment's name, so only the image tells.
		runs := func(program string) bool {
			return lo.FromPtrOr(deployment.Spec.Replicas, 1) > 0 && slices.ContainsFunc(deployment.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
				return strings.Contains(c.Image, program) && !strings.Contains(c.Image, "dovetail")
			})
		}
		name := deployment.Namespace + "/" + deployment.Name
		stop := fmt.Sprintf("kubectl -n %s scale deployment %s --replicas=0", deployment.Namespace, deployment.Name)
		switch {
		case runs("karpenter/controller"), runs("karpenter:"), runs("karpenter@"):
			d.report(problem, "Deployment "+name+" runs Karpenter, which acts on the same pools and terminates instances that it finds without a NodeClaim",
				"give that Deployment Dovetail's image, or "+stop)
		case runs("cluster-autoscaler"):
			d.report(warning, "Deployment "+name+" runs Cluster Autoscaler, so a pending pod may get a node from each", stop)
		default:
			continue
		}
		alone = false
	}
	if alone {
		d.pass("no Deployment runs Karpenter or Cluster Autoscaler")
	}
}
