package older

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"
	kjson "sigs.k8s.io/json"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/edit"
)

// AnnotationRoundTrip holds, during a migration, what an object's other API version said and this one cannot.
const AnnotationRoundTrip = "dovetail.sh/round-trip"

// Fields is an object as JSON decodes it.
type Fields = map[string]any

// residue is the content of [AnnotationRoundTrip].
type residue struct {
	Version int      `json:"version"`
	Changes []change `json:"changes"`
}

type change struct {
	Path   edit.Path `json:"path"`
	Value  any       `json:"value,omitempty"`
	Absent bool      `json:"absent,omitempty"`
}

// ToVersion converts a pool, claim or class between v1beta1 and v1, so that converting it back
// gives the same object. It refuses no content: an object that cannot be read cannot be mended.
//
// A v1 pool or claim holds its kubelet settings in [AnnotationKubelet].
func ToVersion(object Fields, apiVersion string) (Fields, error) {
	from, kind := edit.Text(object, edit.At("apiVersion")), edit.Text(object, edit.At("kind"))
	if from == apiVersion {
		return object, nil
	}
	there, back := up, down
	if strings.HasSuffix(apiVersion, "/v1beta1") {
		there, back = down, up
	}
	if !Knows(from, kind) || !Knows(apiVersion, kind) || from == CoreAlpha || from == AWSAlpha {
		return nil, fmt.Errorf("a %s cannot be converted from %s to %s", kind, from, apiVersion)
	}
	var kept residue
	// A damaged annotation restores nothing.
	if kjson.UnmarshalCaseSensitivePreserveInts([]byte(edit.Text(object, annotation(AnnotationRoundTrip))), &kept) != nil || kept.Version != 1 {
		kept = residue{}
	}
	object = withoutAnnotation(AnnotationRoundTrip).Apply(object)
	converted := there(object)

	// The object may have been edited since, so only what still agrees with it is restored.
	agreed := back(converted)
	restore := func(changes ...change) bool {
		var script edit.Script
		for _, c := range changes {
			if len(c.Path) < 2 && (len(c.Path) == 0 || c.Path[0] != "status") {
				continue
			}
			if c.Absent {
				script.Remove(c.Path)
			} else {
				script.Set(c.Path, c.Value)
			}
		}
		restored := script.Apply(converted)
		returned := back(restored)
		ok := reflect.DeepEqual(returned, agreed) || reflect.DeepEqual(returned, object)
		if ok {
			converted = restored
		}
		return ok
	}
	if len(kept.Changes) > 0 && !restore(kept.Changes...) {
		for _, c := range kept.Changes {
			restore(c)
		}
	}
	if changes := differences(nil, back(converted), object); len(changes) > 0 {
		var script edit.Script
		script.Set(annotation(AnnotationRoundTrip), string(lo.Must(json.Marshal(residue{1, changes}))))
		converted = script.Apply(converted)
	}
	return converted, nil
}

func annotation(key string) edit.Path { return edit.At("metadata.annotations", key) }

func withoutAnnotation(key string) edit.Script {
	var script edit.Script
	script.Remove(annotation(key))
	script.Prune(edit.At("metadata.annotations"))
	return script
}

// differences lists the changes that turn one object into another. A list changes as a whole.
func differences(path edit.Path, from, to Fields) []change {
	var changes []change
	for _, key := range slices.Sorted(maps.Keys(lo.Assign(from, to))) {
		old, had := from[key]
		wanted, present := to[key]
		oldFields, wasMap := old.(Fields)
		if fields, isMap := wanted.(Fields); isMap && (wasMap || !had && len(fields) > 0) {
			changes = append(changes, differences(path.To(key), oldFields, fields)...)
		} else if had != present || !reflect.DeepEqual(old, wanted) {
			changes = append(changes, change{Path: path.To(key), Value: wanted, Absent: !present})
		}
	}
	return changes
}

func up(object Fields) Fields {
	c := Convert(edit.Of(object), Defaults{})
	if c.KubeletPath != nil {
		c.Edits.Set(annotation(AnnotationKubelet), string(lo.Must(json.Marshal(c.Kubelet.Data()))))
	}
	return c.Edits.Apply(object)
}

// newFields lists, by kind, what v1beta1 has no place for. * stands for each item of a list.
var newFields = map[string][]string{
	KindPool: {
		"spec.replicas", "spec.template.spec.terminationGracePeriod", "spec.disruption.budgets.*.reasons",
		"status.nodes", "status.nodeClassObservedGeneration", "status.conditions",
	},
	KindClaim: {"spec.expireAfter", "spec.terminationGracePeriod", "status.lastPodEventTime", "status.conditions.*.observedGeneration"},
	KindClass: {
		"spec.kubelet", "spec.capacityReservationSelectorTerms", "spec.placementGroupSelector", "spec.ipPrefixCount",
		"spec.networkInterfaces", "spec.connectionTracking", "spec.cpuOptions", "spec.amiSelectorTerms.*.ssmParameter",
		"spec.blockDeviceMappings.*.ebs.volumeInitializationRate", "status.capacityReservations", "status.amis.*.deprecated",
	},
}

func down(object Fields) Fields {
	var script edit.Script
	kind := edit.Text(object, edit.At("kind"))
	script.Set(edit.At("apiVersion"), lo.Ternary(kind == KindClass, AWSBeta, CoreBeta))
	for _, field := range newFields[kind] {
		list, rest, each := strings.Cut(field, ".*.")
		if !each {
			script.Remove(edit.At(field))
			continue
		}
		for i := range edit.Len(object, edit.At(list)) {
			script.Remove(edit.At(list).Item(i).To(edit.At(rest)...))
		}
	}
	if kind == KindClass {
		downClass(object, &script)
		return script.Apply(object)
	}

	spec := lo.Ternary(kind == KindPool, nodeSpec, edit.At("spec"))
	if group := edit.Text(object, spec.To("nodeClassRef", "group")); group != "" {
		script.Remove(spec.To("nodeClassRef", "group"))
		script.Set(spec.To("nodeClassRef", "apiVersion"), group+"/v1beta1")
	}
	var kubelet Fields
	if kjson.UnmarshalCaseSensitivePreserveInts([]byte(edit.Text(object, annotation(AnnotationKubelet))), &kubelet) == nil && kubelet != nil {
		script.Set(spec.To("kubelet"), kubelet)
		script = append(script, withoutAnnotation(AnnotationKubelet)...)
	}
	if kind == KindPool {
		script.Move(expiryPath, edit.At("spec.disruption.expireAfter"))
		if edit.Text(object, policyPath) != string(v1.ConsolidationPolicyWhenEmpty) {
			script.Set(policyPath, whenUnderutilized)
			if edit.Text(object, afterPath) != string(v1.Never) {
				script.Remove(afterPath)
			}
		}
	}
	return script.Apply(object)
}

var aliasFamilies = []awsv1.AMIFamily{
	awsv1.AMIFamilyAL2, awsv1.AMIFamilyAL2023, awsv1.AMIFamilyBottlerocket,
	awsv1.AMIFamilyWindows2019, awsv1.AMIFamilyWindows2022, awsv1.AMIFamilyWindows2025,
}

func downClass(object Fields, script *edit.Script) {
	name, version, _ := strings.Cut(edit.Text(object, imagesPath.Item(0).To("alias")), "@")
	family, ok := lo.Find(aliasFamilies, func(family awsv1.AMIFamily) bool { return strings.EqualFold(string(family), name) })
	if !ok {
		return
	}
	script.Remove(imagesPath)
	script.Set(familyPath, family)
	if version != "latest" {
		script.Set(annotation(annotationAliasVersion), version)
	}
}
