package convert_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

var _ = It("a Machine keeps its spec and status, with its conditions as v1 has them", func() {
	claim := objectsIn(pipe(`apiVersion: karpenter.sh/v1alpha5
kind: Machine
metadata: {name: m, creationTimestamp: "2023-05-01T08:00:00Z"}
spec:
  machineTemplateRef: {name: default}
  taints: [{key: a, effect: NoSchedule}]
  startupTaints: [{key: b, effect: NoSchedule}]
  requirements: [{key: team, operator: Exists}]
  resources: {requests: {cpu: "1"}}
status:
  nodeName: node
  providerID: aws:///us-east-1a/i-1
  capacity: {cpu: "2"}
  allocatable: {cpu: 1930m}
  conditions:
  - {type: MachineEmpty, status: "True", severity: Warning}
  - {type: MachineLaunched, status: "True"}
  - {type: MachineRegistered, status: "True", lastTransitionTime: "2023-05-01T09:00:00Z"}
  - {type: MachineExpired, status: "True", severity: Warning}
  - {type: MachineInitialized, status: "False", reason: NodeNotReady, message: Not ready, lastTransitionTime: "2023-05-01T09:00:00Z"}
  - {type: MachineDrifted, status: "True", severity: Warning, lastTransitionTime: "2023-05-02T09:00:00Z"}
`))["NodeClaim/m"]
	Expect(yaml.Marshal(claim["spec"])).To(MatchYAML(`
nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
taints: [{key: a, effect: NoSchedule}]
startupTaints: [{key: b, effect: NoSchedule}]
requirements: [{key: team, operator: Exists}]
resources: {requests: {cpu: "1"}}
expireAfter: Never
`))
	Expect(yaml.Marshal(claim["status"])).To(MatchYAML(`
nodeName: node
providerID: aws:///us-east-1a/i-1
capacity: {cpu: "2"}
allocatable: {cpu: 1930m}
conditions:
- {type: Launched, status: "True", lastTransitionTime: "2023-05-01T08:00:00Z"}
- {type: Registered, status: "True", lastTransitionTime: "2023-05-01T09:00:00Z"}
- {type: Initialized, status: "False", reason: NodeNotReady, message: Not ready, lastTransitionTime: "2023-05-01T09:00:00Z"}
- {type: Drifted, status: "True", lastTransitionTime: "2023-05-02T09:00:00Z"}
`))
})
