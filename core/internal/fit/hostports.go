package fit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// portKeys names the counters that a host port feeds, and those that must be empty for it.
func portKeys(port corev1.ContainerPort) (feeds, reads []counterKey) {
	key := func(address string) counterKey {
		return counterKey{kind: AntiAffinity, name: fmt.Sprintf("port %d/%s %s", port.HostPort, port.Protocol, address)}
	}
	some, every := key("some"), key("every")
	if port.HostIP == "" || port.HostIP == "0.0.0.0" {
		return []counterKey{some, every}, []counterKey{some}
	}
	return []counterKey{some, key(port.HostIP)}, []counterKey{every, key(port.HostIP)}
}

func (t *Topology) portRules(class *model.Class) []Rule {
	var rules []Rule
	for _, port := range class.HostPorts {
		feeds, reads := portKeys(port)
		for _, key := range reads {
			c := t.counter(key, func() string { return fmt.Sprintf("its host port %d/%s", port.HostPort, port.Protocol) })
			rules = append(rules, Rule{Kind: AntiAffinity, Counter: c, SelfMatch: slices.Contains(feeds, key)})
		}
	}
	return rules
}
