package scan

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/cmdio"
)

// steps lists what to do, in order. It is called once the findings are known.
func (s *survey) steps() []cmdio.Step {
	steps := []cmdio.Step{}
	add := func(wanted bool, text string, commands ...string) {
		if wanted {
			steps = append(steps, cmdio.Step{Text: text, Commands: commands})
		}
	}
	context := lo.Ternary(s.Live, " --context "+cmdio.Quote(s.Name), "")
	alpha, beta := s.has("alpha-api") || s.has("alpha-nodes"), slices.ContainsFunc([]string{"beta-api", "stored-version", "conversion-webhook", "kubelet-annotation"}, s.has)
	// The CRDs of 1.0 still serve v1beta1, whatever the manifests use.
	beta = beta || s.from("1.0") && s.before("1.1")
	renames := slices.ContainsFunc([]string{"old-annotation", "old-label", "old-taint", "old-settings", "beta-source"}, s.has)
	byHand := lo.Filter([]string{"assume-role", "launch-template", "ubuntu"}, func(check string, _ int) bool { return s.has(check) })
	switched := s.runs(dovetail) && !s.runs(karpenter)
	replacing := s.runs(karpenter) || len(s.own) > 0 && !s.runs(clusterAutoscaler)
	install := lo.Ternary(replacing, "Upgrade Karpenter's Helm release to Dovetail's chart; see docs/switching.md.", "Install Dovetail; see docs/install.md.")

	add(len(s.NotChecked) > 0, "Scan again with the access or the input that is missing: what was not checked may add steps.")
	add(s.count(invalid) > 0, "Correct what is invalid, so that the conversion starts from what really runs.")
	add(len(byHand) > 0, "Resolve the blockers that no command can: "+strings.Join(byHand, ", ")+".")
	add(s.has("iam-policy"), "Attach Dovetail's IAM policy to the controller's role. Keep the old one beside it until the old controller is gone.")
	add(alpha && beta, "Finish the move from Provisioners to v1beta1 pools under Karpenter 0.32, until no Provisioner has a node. "+
		"If you have no v1beta1 pools, follow docs/migrate.md#alpha-clusters instead of the steps below.")
	alpha = alpha && !beta
	folder := lo.Ternary(alpha, "converted/", "manifests/")
	convert := []string{"dovetail migrate convert -f " + folder, "dovetail migrate convert -f " + folder + " --write", "dovetail validate -f " + folder}
	add(alpha, "Convert a copy of the manifests, and keep the old ones applied: a sync that prunes a Provisioner deletes all its nodes.",
		append([]string{"cp -R manifests converted"}, convert...)...)
	add(!alpha && (beta || renames), "Convert the manifests, and read the diff. Hold back GitOps syncs of the result until the cluster serves v1.", convert...)
	add(beta, "Rehearse the move to v1, which keeps the nodes running; see docs/migrate.md#in-place.", "dovetail migrate in-place --dry-run"+context)
	add(beta, "Suspend GitOps syncs, scale Karpenter to zero, and upgrade its Helm release to Dovetail's chart with --skip-crds --set conversionWebhook.enabled=true.")
	add(beta, "Once its Job has ended, apply the converted manifests and turn conversionWebhook off.")
	add(alpha && !s.runs(dovetail), "Install Dovetail beside Karpenter, as a new release in another namespace. Do not upgrade Karpenter's release: its nodes still need it.")
	add(alpha, "Stop the Provisioners from growing, apply the converted pools, and drain the old nodes one by one; see docs/migrate.md#alpha-clusters.")
	if s.runs(clusterAutoscaler) || s.has("node-groups") {
		add(s.has("node-groups"), "Turn the node groups into pools and classes.", "dovetail migrate nodegroups -f cluster.yaml > pools.yaml")
		add(s.has("autoscaler-annotation") || s.has("local-storage") || s.has("no-controller"), "Annotate the pods that must not be evicted with karpenter.sh/do-not-disrupt.")
		add(!switched && !alpha && !beta, install)
		add(true, "Stop Cluster Autoscaler, apply the pools, and drain one group at a time, keeping one for Dovetail itself; see docs/cluster-autoscaler.md.")
	} else if !switched && !alpha && !beta {
		add(replacing, "See what Dovetail would do, with nothing changed; docs/switching.md runs it beside Karpenter.", "dovetail plan --disrupt"+context)
		add(true, install)
	}
	add(len(steps) > 0, "Check the installation and its IAM policy, which a scan cannot try.", "dovetail doctor"+context+" --cluster-name NAME")
	return steps
}
