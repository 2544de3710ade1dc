package snapshot

import (
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Unread lists the bulkiest of the fields that [Trim] drops, for manifest.Options.
var Unread = slices.Concat(
	under("Node", "metadata.managedFields status.images status.addresses status.nodeInfo status.runtimeHandlers status.volumesAttached status.volumesInUse"),
	under("Pod.metadata", "managedFields resourceVersion"),
	under("Pod.spec", "dnsPolicy enableServiceLinks imagePullSecrets restartPolicy securityContext serviceAccount serviceAccountName"),
	under("Pod.spec.volumes", "projected.sources"),
	under("Pod.spec.containers", unreadOfContainer), under("Pod.spec.initContainers", unreadOfContainer),
	under("Pod.status", "hostIP hostIPs podIP podIPs qosClass"),
	under("Pod.status.conditions", "lastProbeTime lastTransitionTime message observedGeneration"),
	under("Pod.status.containerStatuses", unreadOfStatus), under("Pod.status.initContainerStatuses", unreadOfStatus),
)

const (
	unreadOfContainer = `args command env envFrom image imagePullPolicy lifecycle livenessProbe readinessProbe securityContext
		startupProbe terminationMessagePath terminationMessagePolicy volumeMounts`
	unreadOfStatus = "containerID image imageID lastState ready restartCount started state user volumeMounts"
)

func under(parent, fields string) []string {
	return lo.Map(strings.Fields(fields), func(field string, _ int) string { return parent + "." + field })
}
