package older

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/edit"
)

func (c *Conversion) takeKubelet(path edit.Path) {
	if c.has(path) {
		c.kubelet(path, c.source.At(path))
	}
	c.Edits.Remove(path)
}

func (c *Conversion) kubelet(path edit.Path, old edit.Value) {
	var fit edit.Script
	if runtime := edit.At("containerRuntime"); edit.Text(old.Data(), runtime) != "" {
		fit.Remove(runtime)
		c.note(Info, path.To(runtime...), "containerRuntime: %s is left out, since every node now runs containerd", edit.Text(old.Data(), runtime))
	}
	// These took numbers too, and now take only strings.
	for _, field := range []string{"kubeReserved", "systemReserved"} {
		value, _ := edit.Get(old.Data(), edit.At(field))
		amounts, _ := value.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(amounts)) {
			switch amounts[name].(type) {
			case int64, float64:
				fit.Set(edit.At(field, name), fmt.Sprint(amounts[name]))
			}
		}
	}
	c.Kubelet, c.KubeletPath = old.Edit(fit), path
}

// KubeletKey returns a text that is the same for equal kubelet settings, and "" for none.
func KubeletKey(settings edit.Value) string {
	fields, _ := settings.Data().(map[string]any)
	fields = lo.OmitBy(fields, func(_ string, value any) bool {
		return slices.Contains([]string{"null", "{}", "[]"}, string(lo.Must(json.Marshal(value))))
	})
	if len(fields) == 0 {
		return ""
	}
	return string(lo.Must(json.Marshal(fields)))
}

// Share groups the pools of one class, which must be sorted by name, by the kubelet settings that
// they want. The first group keeps the class: the pools that want what it has, if any do, or
// else those of the first pool. Each other group needs a copy, named after its first pool.
func Share[Pool any](has edit.Value, pools []Pool, wants func(Pool) edit.Value) [][]Pool {
	groups := lo.PartitionBy(pools, func(pool Pool) string { return KubeletKey(wants(pool)) })
	content, others := lo.FilterReject(groups, func(group []Pool, _ int) bool { return KubeletKey(wants(group[0])) == KubeletKey(has) })
	return append(content, others...)
}

// CopyName names a class's copy after a pool that uses it. The name must fit in a label.
func CopyName(class, pool string, taken func(string) bool) string {
	const room = 58
	base := class + "-" + pool
	base = strings.TrimRight(base[:min(len(base), room)], ".-")
	name := base
	for n := 2; taken(name); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}

// CopyClass returns the edits that make a v1 class into a new one, with other kubelet settings.
func CopyClass(name string, kubelet edit.Value) edit.Script {
	var script edit.Script
	forgetIdentity(&script)
	script.Set(edit.At("metadata.name"), name)
	script.Remove(edit.At("metadata.annotations", "kubectl.kubernetes.io/last-applied-configuration"))
	script.Remove(edit.At("status"))
	return append(script, SetKubelet(kubelet)...)
}

// SetKubelet returns the edits that give a v1 class its kubelet settings.
func SetKubelet(kubelet edit.Value) edit.Script {
	var script edit.Script
	script.Remove(edit.At("spec.kubelet"))
	if KubeletKey(kubelet) != "" {
		script.Set(edit.At("spec.kubelet"), kubelet)
	}
	return script
}
