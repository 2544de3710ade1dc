package scan

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// successors maps the alpha API's resources to those that took their place.
var successors = map[string]string{"provisioners": "nodepools", "machines": "nodeclaims", "awsnodetemplates": "ec2nodeclasses"}

// addRole finds a role whose holders would lose their access with the alpha API. The
// controller's own roles come with its chart.
func (s *survey) addRole(o object) {
	rules, _ := part[[]rbacv1.PolicyRule](o, "rules")
	var resources []string
	for _, rule := range rules {
		if slices.ContainsFunc(rule.APIGroups, func(group string) bool { return slices.Contains(ownGroups, group) }) {
			resources = append(resources, rule.Resources...)
		}
	}
	// An aggregate's rules are copies of other roles'.
	if slices.Contains(resources, rbacv1.ResourceAll) || o.has("aggregationRule") || o.GetLabels()["app.kubernetes.io/name"] == "karpenter" {
		return
	}
	for _, resource := range resources {
		name, _, _ := strings.Cut(resource, "/")
		if next := successors[name]; next != "" && !slices.Contains(resources, next+strings.TrimPrefix(resource, name)) {
			s.find(warning, "old-rbac", "roles grant access to "+name+", and not to "+next+", which take their place", "Add "+next+" to their rules", o.String())
		}
	}
}

// addValues finds Helm values that pin Karpenter's image. ours says that they are known to be the controller's chart's.
func (s *survey) addValues(values object, place string, ours bool) {
	// Early charts took the image as one string.
	repository, _ := splitImage(values.text("controller.image") + values.text("controller.image.repository"))
	ours = ours || values.has("settings.interruptionQueue") || values.has("settings.aws.clusterName")
	pinned := values.text("controller.image.tag")+values.text("controller.image.digest") != ""
	if productOf(repository) == karpenter || ours && pinned && repository == "" {
		s.find(warning, "old-image", "controller.image pins Karpenter's image, which an upgrade of the chart would keep and Dovetail's chart refuses",
			"Remove it while you upgrade Karpenter, then set its repository, tag and digest to Dovetail's", place)
	}
}

func objectAt(o object, path string) object {
	fields, _ := part[map[string]any](o, path)
	return objectOf(fields)
}

func objectOf(fields map[string]any) object {
	return object{Unstructured: &unstructured.Unstructured{Object: fields}}
}

// helmSource is a chart in an Argo CD Application.
type helmSource struct {
	Chart, TargetRevision string
	Helm                  struct {
		Values       string
		ValuesObject map[string]any
	}
}

func (h helmSource) values() map[string]any {
	values := h.Helm.ValuesObject
	if values == nil {
		// Text that is not YAML pins nothing.
		_ = yaml.Unmarshal([]byte(h.Helm.Values), &values)
	}
	return values
}
