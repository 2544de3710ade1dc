// Package older knows Karpenter's alpha and beta kinds, and turns them into v1 so that they
// behave as before.
//
// A conversion is a script of edits, so that the same rules serve files, whose text is kept,
// and the conversion webhook. It sees one object: the caller must carry a pool's kubelet
// settings to its class, as [Share] directs.
package older

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/samber/lo"
	kjson "sigs.k8s.io/json"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/edit"
)

// The v1 kinds.
const (
	KindPool  = "NodePool"
	KindClaim = "NodeClaim"
	KindClass = awsv1.Kind
)

// Level says how much a note matters.
type Level string

// The levels.
const (
	// Info tells of a change, or of something to check.
	Info Level = "note"
	// Kept tells of a trap: behaviour that was written out because v1 would differ.
	Kept Level = "kept"
	// Fault tells why something cannot be converted.
	Fault Level = "error"
)

// Note is a remark on a field of the old object.
type Note struct {
	Level Level
	Path  edit.Path
	Text  string
}

// Defaults are what an alpha controller's settings and cluster gave every template.
type Defaults struct {
	// InstanceProfile, or else Role, is for a template that names no profile.
	InstanceProfile, Role string
	Tags                  map[string]string
	IPv6                  bool
}

// Conversion says how one object becomes v1.
type Conversion struct {
	// Kind is the v1 kind.
	Kind string
	// Old is false for an object that is v1 already, and Alpha true for one whose kind changes.
	Old, Alpha bool
	// Edits are worth applying only if no note is a [Fault].
	Edits edit.Script
	Notes []Note
	// Malformed names the fields that the object's own API would refuse or drop. Each has a [Fault] too.
	Malformed []string

	// Class is the EC2NodeClass that a pool or claim refers to, and ClassPath where v1 holds that name.
	Class     string
	ClassPath edit.Path
	// Provider is where a Provisioner has an inline template, which must become that class.
	Provider edit.Path
	// Kubelet is the settings that the edits take from a pool or claim, as a class must hold them.
	// KubeletPath is where they were.
	Kubelet     edit.Value
	KubeletPath edit.Path

	source edit.Value
}

// Knows reports whether [Convert] takes objects of a kind.
func Knows(apiVersion, kind string) bool {
	switch apiVersion {
	case CoreAlpha:
		return kind == "Provisioner" || kind == "Machine"
	case AWSAlpha:
		return kind == "AWSNodeTemplate"
	case CoreBeta, v1.GroupVersion.String():
		return kind == KindPool || kind == KindClaim
	case AWSBeta, awsv1.GroupVersion.String():
		return kind == KindClass
	}
	return false
}

// Convert returns how to convert a pool, claim or class of any version, or nil for other objects.
func Convert(object edit.Value, defaults Defaults) *Conversion {
	version, kind := edit.Text(object.Data(), edit.At("apiVersion")), edit.Text(object.Data(), edit.At("kind"))
	c := &Conversion{Kind: kind, Old: true, source: object}
	switch version + " " + kind {
	case CoreAlpha + " Provisioner":
		c.rekind(KindPool)
		c.provisioner(decode[ProvisionerSpec](c))
	case CoreAlpha + " Machine":
		c.rekind(KindClaim)
		c.machine(decode[MachineSpec](c))
	case AWSAlpha + " AWSNodeTemplate":
		c.rekind(KindClass)
		c.template(decode[NodeTemplateSpec](c), defaults)
	case CoreBeta + " " + KindPool:
		c.pool(decode[NodePoolSpec](c))
	case CoreBeta + " " + KindClaim:
		c.claim(decode[NodeClaimSpec](c))
	case AWSBeta + " " + KindClass:
		c.class(decode[NodeClassSpec](c))
	case v1.GroupVersion.String() + " " + KindPool, v1.GroupVersion.String() + " " + KindClaim, awsv1.GroupVersion.String() + " " + KindClass:
		c.Old = false
		c.leftovers()
		return c
	default:
		return nil
	}
	c.Edits.Set(edit.At("apiVersion"), lo.Ternary(c.Kind == KindClass, awsv1.GroupVersion, v1.GroupVersion).String())
	c.conditions()
	return c
}

// Faults returns the notes that stand in the way.
func (c *Conversion) Faults() []Note {
	return lo.Filter(c.Notes, func(note Note, _ int) bool { return note.Level == Fault })
}

func (c *Conversion) note(level Level, path edit.Path, format string, args ...any) {
	c.Notes = append(c.Notes, Note{level, path, fmt.Sprintf(format, args...)})
}

func (c *Conversion) has(path edit.Path) bool {
	value, _ := edit.Get(c.source.Data(), path)
	return value != nil
}

var listIndex = regexp.MustCompile(`\[(\d+)\]`)

// FieldPath reads a path as Kubernetes' messages spell it.
func FieldPath(field string) edit.Path { return edit.At(listIndex.ReplaceAllString(field, ".$1")) }

func decode[Spec any](c *Conversion) *Object[Spec] {
	object, version := &Object[Spec]{}, edit.Text(c.source.Data(), edit.At("apiVersion"))
	unknown, err := kjson.UnmarshalStrict(lo.Must(json.Marshal(c.source.Data())), object)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// Go's names for embedded structs are no part of the user's path.
		path := lo.Reject(edit.At(mismatch.Field), func(step string, _ int) bool { return step != "" && unicode.IsUpper(rune(step[0])) })
		text := fmt.Sprintf("%s: a %s is not valid here", path, mismatch.Value)
		c.note(Fault, path, "%s", text)
		c.Malformed = append(c.Malformed, text)
	} else if err != nil {
		c.note(Fault, nil, "%v", err)
		c.Malformed = append(c.Malformed, fmt.Sprintf("%v in %s", err, version))
	}
	for _, fault := range unknown {
		c.Malformed = append(c.Malformed, fmt.Sprintf("%v in %s", fault, version))
		var at kjson.FieldError
		if errors.As(fault, &at) {
			c.note(Fault, FieldPath(at.FieldPath()), "%s: %s has no such field", at.FieldPath(), object.APIVersion)
		}
	}
	return object
}

// forgetIdentity adds the edits that make a copy of a stored object fit to be created.
func forgetIdentity(script *edit.Script) {
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "selfLink", "managedFields", "ownerReferences"} {
		script.Remove(edit.At("metadata", key))
	}
}

func (c *Conversion) rekind(kind string) {
	c.Kind, c.Alpha = kind, true
	c.Edits.Set(edit.At("kind"), kind)
	forgetIdentity(&c.Edits)
}

func (c *Conversion) dropAnnotation(key string) {
	if path := edit.At("metadata.annotations", key); c.has(path) {
		c.Edits.Remove(path)
		c.Edits.Prune(path[:2])
	}
}

// leftovers deals with what Karpenter's own conversion put on a v1 object.
func (c *Conversion) leftovers() {
	if c.Kind == KindClass {
		if path := edit.At("metadata.annotations", annotationUbuntu); strings.Contains(edit.Text(c.source.Data(), path), "incompatible") {
			c.note(Fault, path, noUbuntu)
		}
		return
	}
	reference := lo.Ternary(c.Kind == KindPool, edit.At("spec.template.spec.nodeClassRef"), edit.At("spec.nodeClassRef"))
	c.ClassPath = reference.To("name")
	if edit.Text(c.source.Data(), reference.To("kind")) == KindClass {
		c.Class = edit.Text(c.source.Data(), c.ClassPath)
	}
	path := edit.At("metadata.annotations", AnnotationKubelet)
	if text := edit.Text(c.source.Data(), path); text != "" {
		var settings map[string]any
		if err := kjson.UnmarshalCaseSensitivePreserveInts([]byte(text), &settings); err != nil {
			c.note(Fault, path, "the annotation %s is not a JSON object: %v", AnnotationKubelet, err)
		}
		c.kubelet(path, edit.Of(settings))
	}
	c.dropAnnotation(AnnotationKubelet)
	c.dropAnnotation(annotationReference)
}

// conditions fits a status's conditions to v1's schema. The controller writes anew those that
// are left out.
func (c *Conversion) conditions() {
	list := edit.At("status.conditions")
	for i := edit.Len(c.source.Data(), list) - 1; i >= 0; i-- {
		at := list.Item(i)
		old := edit.Text(c.source.Data(), at.To("type"))
		name := strings.TrimPrefix(old, "Machine")
		incomplete := edit.Text(c.source.Data(), at.To("reason")) == "" || !c.has(at.To("message"))
		if slices.Contains([]string{"Empty", "Expired"}, name) || c.Kind != KindClaim && incomplete {
			c.Edits.Remove(at)
			continue
		}
		if name != old {
			c.Edits.Set(at.To("type"), name)
		}
		if !c.has(at.To("lastTransitionTime")) {
			born := edit.Text(c.source.Data(), edit.At("metadata.creationTimestamp"))
			c.Edits.Set(at.To("lastTransitionTime"), lo.CoalesceOrEmpty(born, "1970-01-01T00:00:00Z"))
		}
		c.Edits.Remove(at.To("severity"))
	}
}
