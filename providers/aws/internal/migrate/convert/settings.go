package convert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/edit"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

const settingsMap = "karpenter-global-settings"

// movedSettings gives the Helm key and the variable of each setting that was under "aws.".
var movedSettings = map[string]struct{ helm, variable string }{
	"clusterName":             {"clusterName", "CLUSTER_NAME"},
	"clusterEndpoint":         {"clusterEndpoint", "CLUSTER_ENDPOINT"},
	"clusterCABundle":         {"clusterCABundle", "CLUSTER_CA_BUNDLE"},
	"isolatedVPC":             {"isolatedVPC", "ISOLATED_VPC"},
	"vmMemoryOverheadPercent": {"vmMemoryOverheadPercent", "VM_MEMORY_OVERHEAD_PERCENT"},
	"reservedENIs":            {"reservedENIs", "RESERVED_ENIS"},
	"interruptionQueueName":   {"interruptionQueue", "INTERRUPTION_QUEUE"},
}

var batchSettings = map[string]string{"batchMaxDuration": "BATCH_MAX_DURATION", "batchIdleDuration": "BATCH_IDLE_DURATION"}

// settings is the Helm values of Karpenter's chart, or its old ConfigMap.
type settings struct {
	document *document
	path     edit.Path
	isMap    bool
	// entries holds the path of each setting, by its name in the ConfigMap.
	entries map[string]edit.Path
}

func (d *document) findSettings(path edit.Path, value map[string]any) {
	s := &settings{document: d, path: path, entries: map[string]edit.Path{}}
	collect := func(prefix string, at edit.Path) {
		found, _ := edit.Get(value, at)
		fields, _ := found.(map[string]any)
		for key := range fields {
			s.entries[prefix+key] = path.To(at...).To(key)
		}
	}
	s.isMap = value["kind"] == "ConfigMap" && edit.Text(value, edit.At("metadata.name")) == settingsMap
	if s.isMap {
		collect("", edit.At("data"))
		d.settings = append(d.settings, s)
		return
	}
	if value["settings"] == nil && value["logConfig"] == nil && value["logEncoding"] == nil {
		return
	}
	// A release of another chart may mention Karpenter, as in dependsOn.
	chart := cmp.Or(edit.Text(d.root.Data(), edit.At("spec.chart.spec.chart")), edit.Text(d.root.Data(), edit.At("spec.source.chart")))
	if chart != "" && !strings.Contains(chart, "karpenter") && lo.LastOrEmpty(path) != "karpenter" {
		return
	}
	collect("", edit.At("settings"))
	collect("aws.", edit.At("settings.aws"))
	collect("featureGates.", edit.At("settings.featureGates"))
	has := func(names ...string) bool { return lo.Some(lo.Keys(s.entries), names) }
	// Other charts have keys such as webhook too.
	if has("aws.interruptionQueueName", "aws.defaultInstanceProfile", "aws.enableENILimitedPodDensity", "interruptionQueue", "batchMaxDuration") ||
		has("aws.clusterName", "aws.clusterEndpoint") && (len(path) == 0 || d.file.mentionsKarpenter(d.text)) ||
		has("clusterName", "featureGates.drift") && d.file.mentionsKarpenter(d.text) || lo.LastOrEmpty(path) == "karpenter" {
		d.settings = append(d.settings, s)
	}
}

// text returns a value as the ConfigMap would hold it, and "" for one that is absent or empty.
func (s *settings) text(path edit.Path) string {
	if path == nil {
		return ""
	}
	switch value, _ := edit.Get(s.document.root.Data(), path); value := value.(type) {
	case nil:
		return ""
	case map[string]any:
		return lo.Ternary(len(value) == 0, "", string(lo.Must(json.Marshal(value))))
	default:
		return fmt.Sprint(value)
	}
}

func (s *settings) cluster() string {
	return cmp.Or(s.text(s.entries["aws.clusterName"]), s.text(s.entries["clusterName"]), s.text(s.entries["CLUSTER_NAME"]))
}

// defaultsFor returns the settings that gave defaults to a file's templates: the nearest that have
// any, unless they name another cluster than the nearest that name one.
func defaultsFor(from *file, all []*settings) []*settings {
	home := func(s *settings) *file { return s.document.file }
	named := nearest(from, lo.Filter(all, func(s *settings, _ int) bool { return s.cluster() != "" }), home)
	return nearest(from, lo.Filter(all, func(s *settings, _ int) bool {
		return s.text(s.entries["aws.defaultInstanceProfile"])+s.text(s.entries["aws.tags"]) != "" &&
			(s.cluster() == "" || lo.SomeBy(named, func(near *settings) bool { return near.cluster() == s.cluster() }))
	}), home)
}

// defaults returns what the settings gave every AWSNodeTemplate.
func (s *settings) defaults() (defaults older.Defaults, err error) {
	defaults.InstanceProfile = s.text(s.entries["aws.defaultInstanceProfile"])
	if tags := s.text(s.entries["aws.tags"]); tags != "" && json.Unmarshal([]byte(tags), &defaults.Tags) != nil {
		err = fmt.Errorf("aws.tags in %s is not a map of strings", s.document.file.name)
	}
	return defaults, err
}

// settingsChange collects the conversion of one settings.
type settingsChange struct {
	*settings
	script   edit.Script
	findings []finding
}

func (c *settingsChange) has(path edit.Path) bool {
	_, ok := edit.Get(c.document.root.Data(), path)
	return ok
}

func (c *settingsChange) say(level older.Level, path edit.Path, format string, args ...any) {
	c.findings = append(c.findings, c.document.at(level, c.document.root.Line(path), "%s: %s", path[len(c.path):], fmt.Sprintf(format, args...)))
}

func (c *settingsChange) drop(path edit.Path, why string) {
	if c.has(path) {
		c.script.Remove(path)
		c.say(older.Info, path, "removed; %s", why)
	}
}

func (c *settingsChange) move(from, to edit.Path) {
	if c.has(from) {
		c.script.Move(from, to)
		c.say(older.Info, from, "now %s", to[len(c.path):])
	}
}

// convert returns the document's edits. carried says that the templates to which the settings
// gave defaults now state them.
func (s *settings) convert(carried bool) (edit.Script, []finding) {
	c := &settingsChange{settings: s}
	for _, name := range slices.Sorted(maps.Keys(s.entries)) {
		c.setting(name, carried)
	}
	if !s.isMap {
		c.chartValues()
	} else if len(c.script) > 0 {
		c.say(older.Info, s.path.To("data"), "nothing reads this ConfigMap by itself any more: name it in the chart's controller.envFrom")
	}
	return c.script, c.findings
}

func (c *settingsChange) setting(name string, carried bool) {
	path := c.entries[name]
	value, short := c.text(path), strings.TrimPrefix(name, "aws.")
	switch moved, isMoved := movedSettings[short]; {
	case isMoved && (c.isMap || short != name):
		to := lo.Ternary(c.isMap, c.path.To("data", moved.variable), c.path.To("settings", moved.helm))
		switch {
		case c.text(to) == "":
			c.move(path, to)
		case value == "" || value == c.text(to):
			c.drop(path, to[len(c.path):].String()+" is set too")
		default:
			c.say(older.Fault, path, "it is now %s, which is set to something else; keep one", to[len(c.path):])
		}
	case c.isMap && lo.HasKey(batchSettings, name):
		c.move(path, c.path.To("data", batchSettings[name]))
	case name == "aws.defaultInstanceProfile", name == "aws.tags":
		if value == "" || carried {
			c.drop(path, "each EC2NodeClass states its own")
		} else {
			c.say(older.Fault, path, "each EC2NodeClass must state its own: convert this file together with all its AWSNodeTemplates, or copy the value and remove it")
		}
	case name == "aws.enableENILimitedPodDensity" && value == "false":
		c.say(older.Fault, path, "set kubelet.maxPods in each EC2NodeClass, then remove this")
	case name == "aws.enableENILimitedPodDensity", name == "aws.enablePodENI":
		c.drop(path, "it is always on")
	case short == "assumeRoleARN" && value != "":
		c.say(older.Fault, path, noAssumedRole)
	case short == "assumeRoleARN", short == "assumeRoleDuration":
		c.drop(path, "the controller assumes no other role")
	case name == "featureGates.driftEnabled", name == "featureGates.drift":
		c.drop(path, lo.Ternary(value == "false", noDriftSwitch, "drift is always on"))
	case short != name, c.isMap && name != strings.ToUpper(name):
		c.say(older.Fault, path, "v1 has no such setting")
	}
}

const (
	noAssumedRole = "the controller cannot assume another role: bind that role to its ServiceAccount, then remove this"
	noDriftSwitch = `drift was off and cannot be any more; to hold it back, give each pool the budget {nodes: "0", reasons: [Drifted]}`
)

func (c *settingsChange) chartValues() {
	at := func(dotted string) edit.Path { return c.path.To(edit.At(dotted)...) }
	// The later of two sources wins, as it did in the chart.
	for _, pair := range [][2]string{
		{"logConfig.logLevel.global", "logLevel"}, {"logConfig.logLevel.controller", "logLevel"}, {"controller.logLevel", "logLevel"},
		{"logConfig.outputPaths", "logOutputPaths"}, {"controller.outputPaths", "logOutputPaths"},
		{"logConfig.errorOutputPaths", "logErrorOutputPaths"}, {"controller.errorOutputPaths", "logErrorOutputPaths"},
	} {
		if c.text(at(pair[0])) == "" {
			c.drop(at(pair[0]), "it is empty")
		} else {
			c.move(at(pair[0]), at(pair[1]))
		}
	}
	c.drop(at("logConfig"), "logs have only a level and paths")
	c.drop(at("logEncoding"), "logs are always JSON")
	c.drop(at("controller.logEncoding"), "logs are always JSON")
	c.drop(at("webhook"), "the controller has no webhook")

	env := at("controller.env")
	for i := edit.Len(c.document.root.Data(), env) - 1; i >= 0; i-- {
		variable := env.Item(i)
		switch name := c.text(variable.To("name")); name {
		case "LEADER_ELECT":
			elect, err := strconv.ParseBool(c.text(variable.To("value")))
			if err != nil {
				c.say(older.Fault, variable, "replace LEADER_ELECT by DISABLE_LEADER_ELECTION, which means the opposite")
				continue
			}
			c.script.Set(variable.To("name"), "DISABLE_LEADER_ELECTION")
			c.script.Set(variable.To("value"), strconv.FormatBool(!elect))
			c.say(older.Kept, variable, "LEADER_ELECT=%t is now DISABLE_LEADER_ELECTION=%t", elect, !elect)
		case "ASSUME_ROLE_ARN":
			c.say(older.Fault, variable, noAssumedRole)
		case "ASSUME_ROLE_DURATION", "DISABLE_WEBHOOK", "WEBHOOK_PORT", "WEBHOOK_METRICS_PORT":
			c.drop(variable, "nothing reads "+name)
		}
	}
	if len(c.script) == 0 {
		return
	}
	for _, emptied := range []string{"settings.aws", "settings.featureGates", "controller"} {
		c.script.Prune(at(emptied))
	}
	if !c.has(at("controller.metrics.port")) {
		c.say(older.Info, at("controller.metrics.port"), "it defaults to 8080, and was 8000 in 0.28 to 0.37")
	}
}
