package fit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// portKeys names the counters that count a pod with the host port, and those that must be 0 on its node.
// Two pods clash on a port and protocol if they name the same address, or either takes every address.
func portKeys(port corev1.ContainerPort) (countedBy, mustBeZero []counterKey) {
	key := func(address string) counterKey {
		return counterKey{kind: AntiAffinity, name: fmt.Sprintf("port %d/%s %s", port.HostPort, port.Protocol, address)}
	}
	some, every := key("some"), key("every")
	if port.HostIP == "" || port.HostIP == "0.0.0.0" {
		return []counterKey{some, every}, []counterKey{some}
	}
	return []counterKey{some, key(port.HostIP)}, []counterKey{every, key(port.HostIP)}
}

func (t *topology) portRules(podGroup *model.PodGroup) []Rule {
	var rules []Rule
	for _, port := range podGroup.HostPorts {
		countedBy, mustBeZero := portKeys(port)
		for _, key := range mustBeZero {
			c := t.counter(key, func() string { return fmt.Sprintf("its host port %d/%s", port.HostPort, port.Protocol) })
			rules = append(rules, Rule{Kind: AntiAffinity, Counter: c, SelfMatch: slices.Contains(countedBy, key)})
		}
	}
	return rules
}
