// Package fade lets nodes empty without evictions. In a NodePool whose load keeps changing, most pods
// soon leave by themselves, in a scale-down or a rollout. So the nodes that give the least for their
// price are marked as fading:
//
//   - A taint has kube-scheduler put new pods elsewhere, if there is room elsewhere.
//   - A deletion cost has a ReplicaSet that scales down remove their pods first.
//
// [Choose] says what the marks should be, and [Plan.Edits] what to write. Both go by the snapshot
// alone, so a controller that has restarted takes off whatever it does not want. The package is pure.
package fade
