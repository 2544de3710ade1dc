package upgrade_test

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

// app is a NodePool and a Deployment that runs only there. Both have its name.
type app struct {
	name     string
	replicas int
	// class is "default" if empty, and capacityType "on-demand".
	class, capacityType string
	// types lists instance types with commas. If it is empty, they are m6a.large and m6a.2xlarge.
	types string
	// sharesNodes lets replicas run together. Otherwise each needs its own node.
	sharesNodes bool
	// startSeconds is how long a pod takes to become ready.
	startSeconds int
	// template holds further fields of the pool's spec.template.spec.
	template string
}

// startupTaint keeps a new node from initializing until the test lifts it, and so keeps a move waiting.
const startupTaint = "example.com/starting"

const gated = "startupTaints: [{key: " + startupTaint + ", effect: NoSchedule}]"

// These apps are at rest during the upgrade. They differ in what goes into hashes and drift checks.
var (
	plain = app{name: "plain", replicas: 2, sharesNodes: true}
	tuned = app{
		name: "tuned", replicas: 2, class: "tuned", types: "r6i.large",
		template: "expireAfter: 480h, terminationGracePeriod: 2h, taints: [{key: example.com/tuned, value: 'yes', effect: NoSchedule}]",
	}
	spot = app{name: "spot", replicas: 2, class: "bottlerocket", capacityType: "spot", types: "m6g.large, m7g.large"}
	// shrinking loses a node under each release.
	shrinking = app{name: "shrinking", replicas: 3}
	// paused has an empty node, which only its pause keeps.
	paused = app{name: "paused", replicas: 2}
)

// These apps are caught in the middle of something.
var (
	launching     = app{name: "launching"}
	rolling       = app{name: "rolling", replicas: 2, sharesNodes: true, template: gated}
	consolidating = app{name: "consolidating", replicas: 12, sharesNodes: true, template: gated}
	// surging's successor must start for longer than it takes to hold a launch and to upgrade.
	surging = app{name: "surging", replicas: 1, sharesNodes: true, startSeconds: 40}
)

var apps = []app{plain, tuned, spot, shrinking, paused, launching, rolling, consolidating, surging}

const tunedClass = local.LatestImage + `
  tags: {team: shop}
  detailedMonitoring: true
  associatePublicIPAddress: false
  metadataOptions: {httpPutResponseHopLimit: 2}
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 50Gi, volumeType: gp3, iops: 4000, encrypted: true}}]
  kubelet: {maxPods: 20, systemReserved: {cpu: 100m, memory: 100Mi}, evictionHard: {memory.available: 5%}}
  userData: "#!/bin/bash\necho tuned\n"`

const daemonSet = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: kube-system}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: pause, resources: {requests: {cpu: 100m, memory: 200Mi}}}]
`

// manifests returns all that the cluster's user creates.
func manifests() []*unstructured.Unstructured {
	objects := append(local.MustDecode(daemonSet),
		local.Class("default", local.LatestImage),
		local.Class("tuned", tunedClass),
		local.Class("bottlerocket", "amiSelectorTerms: [{alias: bottlerocket@latest}]"),
	)
	for _, a := range apps {
		objects = append(objects, a.pool(), a.deployment())
	}
	return objects
}

func (a app) pool() *unstructured.Unstructured {
	return local.MustDecode(fmt.Sprintf(`
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %s}
spec:
  disruption: {consolidateAfter: 0s, budgets: [{nodes: 100%%}]}
  template:
    metadata: {labels: {example.com/revision: first}}
    spec: {
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: %s},
      requirements: [
        {key: karpenter.sh/capacity-type, operator: In, values: [%s]},
        {key: node.kubernetes.io/instance-type, operator: In, values: [%s]}],
      %s}
`, a.name, cmp.Or(a.class, "default"), cmp.Or(a.capacityType, "on-demand"), cmp.Or(a.types, "m6a.large, m6a.2xlarge"), a.template))[0]
}

func (a app) deployment() *unstructured.Unstructured {
	antiAffinity := fmt.Sprintf("{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: %s}}}", a.name)
	if a.sharesNodes {
		antiAffinity = ""
	}
	return local.MustDecode(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, annotations: {dovetail.sh/surge: "true"}}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}, annotations: {bench/start-seconds: "%[3]d"}}
    spec:
      nodeSelector: {karpenter.sh/nodepool: %[1]s}
      tolerations: [{key: example.com/tuned, operator: Exists}]
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [%[4]s]}}
      containers: [{name: main, image: pause, resources: {requests: {cpu: 600m, memory: 512Mi}}}]
`, a.name, a.replicas, a.startSeconds, antiAffinity))[0]
}
