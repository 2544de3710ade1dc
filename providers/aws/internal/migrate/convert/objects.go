package convert

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/edit"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

const maxListDepth = 10

// object is a pool, claim or class of any version.
type object struct {
	*older.Conversion
	document *document
	path     edit.Path
	source   edit.Value
	// inline is the class made from a Provisioner's own provider block.
	inline *object
	// settings gave a template its defaults.
	settings []*settings
	// classes are those that a pool or claim may mean, and users those that may mean a class.
	classes, users []*object

	// The rest is worked out anew whenever a document drops out.
	script edit.Script
	notes  []older.Note
	result edit.Value
	// copies are further classes that go beside this one.
	copies []edit.Value
	// handedOver says that the text of a pool's kubelet settings went to a class.
	handedOver bool
}

func (o *object) text(path string) string { return edit.Text(o.source.Data(), edit.At(path)) }

func (o *object) name() string { return o.text("metadata.name") }

func (o *object) String() string { return strings.TrimSpace(o.text("kind") + " " + o.name()) }

func (o *object) blocked() bool { return len(o.document.faults) > 0 }

func (o *object) finding(note older.Note) finding {
	line := o.source.Line(note.Path)
	// A class made from a provider block has lines only from its spec on.
	return o.document.at(note.Level, cmp.Or(line, o.source.Line(edit.At("spec"))), "%s: %s", o, note.Text)
}

func (o *object) fail(path edit.Path, format string, args ...any) {
	o.document.faults = append(o.document.faults, o.finding(older.Note{Level: older.Fault, Path: path, Text: fmt.Sprintf(format, args...)}))
}

func (d *document) findObjects(path edit.Path, depth int) {
	value, _ := edit.Get(d.root.Data(), path)
	items := path
	if strings.HasSuffix(edit.Text(value, edit.At("kind")), "List") {
		items = path.To("items")
	}
	if depth < maxListDepth {
		for i := range edit.Len(d.root.Data(), items) {
			d.findObjects(items.Item(i), depth+1)
		}
	}
	if older.Knows(edit.Text(value, edit.At("apiVersion")), edit.Text(value, edit.At("kind"))) {
		d.objects = append(d.objects, &object{document: d, path: path})
		d.objectPaths[path.String()] = true
	}
}

// prepare converts each of the document's objects by itself.
func (d *document) prepare(all []*settings, given older.Defaults) {
	for _, o := range slices.Clone(d.objects) {
		o.prepare(d.root.At(o.path), all, given)
		if o.Provider != nil {
			var script edit.Script
			script.Set(edit.At("metadata.name"), o.name())
			script.Set(edit.At("spec"), o.source.At(o.Provider))
			template := edit.Of(json.RawMessage(`{"apiVersion": "` + older.AWSAlpha + `", "kind": "AWSNodeTemplate"}`))
			o.inline = &object{document: d}
			o.inline.prepare(template.Edit(script), all, given)
			o.classes, o.inline.users = []*object{o.inline}, []*object{o}
		}
	}
}

func (o *object) prepare(source edit.Value, all []*settings, given older.Defaults) {
	o.source = source
	var defaults older.Defaults
	if o.text("kind") == "AWSNodeTemplate" {
		o.settings = defaultsFor(o.document.file, all)
		for i, s := range o.settings {
			found, err := s.defaults()
			if err != nil {
				o.fail(nil, "%v", err)
			} else if i > 0 && !reflect.DeepEqual(found, defaults) {
				o.fail(nil, "%s and %s give it different defaults; convert it with one of them", o.settings[0].document.file.name, s.document.file.name)
			}
			defaults = found
		}
	}
	defaults.Role, defaults.IPv6 = given.Role, given.IPv6
	if given.Role != "" || given.InstanceProfile != "" {
		defaults.InstanceProfile = given.InstanceProfile
	}
	o.Conversion = older.Convert(source, defaults)
	for _, fault := range o.Faults() {
		o.fail(fault.Path, "%s", fault.Text)
	}
}

// tree is all the objects of the input.
type tree struct {
	objects []*object
	// named holds the classes and the pools by kind and name.
	named map[[2]string][]*object
}

func newTree(documents []*document) *tree {
	t := &tree{objects: lo.FlatMap(documents, func(d *document, _ int) []*object { return d.objects })}
	t.named = lo.GroupBy(t.objects, func(o *object) [2]string { return [2]string{o.Kind, o.name()} })
	for _, o := range t.objects {
		if o.inline != nil {
			t.objects = append(t.objects, o.inline)
		} else if o.Class != "" {
			o.classes = t.find(o, older.KindClass, o.Class)
			for _, class := range o.classes {
				class.users = append(class.users, o)
			}
		}
	}
	for _, class := range t.objects {
		slices.SortStableFunc(class.users, func(a, b *object) int {
			// Pools come before claims.
			return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.name(), b.name()))
		})
	}
	// On 0.32 both forms of an object could exist, and one would now replace the other.
	for _, o := range t.objects {
		if twin, ok := lo.Find(t.named[[2]string{o.Kind, o.name()}], func(other *object) bool {
			return o.Alpha && !other.Alpha && !o.isInline() && other.document.file.dir() == o.document.file.dir()
		}); ok {
			o.fail(nil, "it would replace the %s of that name in %s; remove or rename one", o.Kind, twin.document.file.name)
		}
	}
	return t
}

func (o *object) isInline() bool { return len(o.users) == 1 && o.users[0].inline == o }

// find returns the objects of a name that are nearest to another.
func (t *tree) find(from *object, kind, name string) []*object {
	found := nearest(from.document.file, t.named[[2]string{kind, name}], func(o *object) *file { return o.document.file })
	if same := lo.Filter(found, func(o *object, _ int) bool { return o.Alpha == from.Alpha }); len(same) > 0 {
		return same
	}
	return found
}

// link gives each object its script: its own conversion, and what follows from the others'.
// It may block documents, and must then be called again.
func (t *tree) link(ctx context.Context) {
	for _, o := range t.objects {
		o.script, o.notes, o.copies, o.handedOver = slices.Clone(o.Edits), slices.Clone(o.Notes), nil, false
		if o.Kind == older.KindClass || o.blocked() || len(o.Edits) == 0 {
			continue
		}
		hasKubelet := older.KubeletKey(o.Kubelet) != ""
		switch stuck, isStuck := lo.Find(o.classes, (*object).blocked); {
		case isStuck && (stuck.Old || hasKubelet):
			o.fail(o.ClassPath, "it waits for %s in %s, which cannot be converted yet", stuck, stuck.document.file.name)
		case hasKubelet && len(o.classes) == 0:
			o.fail(o.KubeletPath, "its kubelet settings belong in its EC2NodeClass, which is not in the input; add that file with -f")
		case hasKubelet && len(o.classes) > 1:
			o.fail(o.KubeletPath, "its kubelet settings belong in the class %s, which is in both %s and %s; convert it with one of them",
				o.Class, o.classes[0].document.file.name, o.classes[1].document.file.name)
		case hasKubelet && o.rival() != nil:
			o.fail(o.KubeletPath, "the pool of this name in %s shares the class %s but not these kubelet settings. Clusters that share a class cannot "+
				"keep their nodes through a copy of it: give each cluster its own class, or patch spec.kubelet into it", o.rival().document.file.name, o.Class)
		}
		if o.Kind == older.KindClaim && o.Old {
			t.inheritExpiry(o)
		}
	}
	made := map[[2]string]bool{}
	for _, class := range t.objects {
		if class.Kind == older.KindClass && !class.blocked() {
			t.share(class, made)
		}
	}
	parallel(ctx, t.objects, func(o *object) { o.result = o.source.Edit(o.script) })
}

// rival returns another cluster's pool that wants other kubelet settings in the one class of this pool.
// Each cluster's migration in place would keep the class's name, where the files would point to a copy.
func (o *object) rival() *object {
	if older.KubeletKey(o.Kubelet) == older.KubeletKey(o.classes[0].source.At(edit.At("spec.kubelet"))) {
		return nil
	}
	found, _ := lo.Find(o.classes[0].users, func(other *object) bool {
		return !o.Alpha && !other.Alpha && other.Kind == o.Kind && other.name() == o.name() && older.KubeletKey(other.Kubelet) != older.KubeletKey(o.Kubelet)
	})
	return found
}

func (t *tree) inheritExpiry(claim *object) {
	pools := t.find(claim, older.KindPool, edit.Text(claim.source.Data(), edit.At("metadata.labels", "karpenter.sh/nodepool")))
	if len(pools) == 1 {
		expiry := edit.Text(pools[0].Edits.Apply(pools[0].source.Data().(older.Fields)), edit.At("spec.template.spec.expireAfter"))
		claim.script.Set(edit.At("spec.expireAfter"), cmp.Or(expiry, "720h"))
	} else {
		claim.notes = append(claim.notes, older.Note{Level: older.Info, Text: "expireAfter: Never, since its pool is not in the input"})
	}
}

// share gives a class its users' kubelet settings, and makes a copy for each that differ.
func (t *tree) share(class *object, made map[[2]string]bool) {
	taken := func(name string) bool {
		key := [2]string{class.document.file.dir(), name}
		// The other class may be another cluster's, but that cannot be known.
		used := made[key] || len(t.named[[2]string{older.KindClass, name}]) > 0
		made[key] = true
		return used
	}
	if class.isInline() && taken(class.name()) {
		name := older.CopyName(class.name(), "provider", taken)
		class.script.Set(edit.At("metadata.name"), name)
		class.users[0].script.Set(class.users[0].ClassPath, name)
	}
	has := class.source.At(edit.At("spec.kubelet"))
	wants := func(user *object) edit.Value {
		return lo.Ternary(user.Old || user.KubeletPath != nil, user.Kubelet, has)
	}
	// Users that stay behind are counted, so that the outcome is the same when they follow.
	groups := older.Share(has, class.users, wants)
	if len(groups) == 0 {
		return
	}
	conversion := slices.Clone(class.script)
	for i, group := range groups {
		group = lo.Reject(group, func(user *object, _ int) bool { return user.blocked() })
		if len(group) == 0 || i == 0 && older.KubeletKey(wants(group[0])) == older.KubeletKey(has) {
			continue
		}
		kubelet, name := wants(group[0]), class.name()
		group[0].handedOver = older.KubeletKey(kubelet) != "" && !class.document.parsed.IsJSON()
		if i == 0 {
			class.script = append(class.script, older.SetKubelet(kubelet)...)
		} else {
			name = older.CopyName(name, group[0].name(), taken)
			class.copies = append(class.copies, class.source.Edit(slices.Concat(conversion, older.CopyClass(name, kubelet))))
		}
		for _, user := range group {
			text := "its kubelet settings are now in the EC2NodeClass " + name + lo.Ternary(class.isInline(), "", ", and so apply to any of its pools that are not converted here")
			if i > 0 && len(user.classes) > 1 {
				user.fail(user.ClassPath, "it needs a copy of the class %s, which is in several files; convert it with one of them", user.Class)
			} else if i > 0 {
				user.script.Set(user.ClassPath, name)
				text = fmt.Sprintf("it now uses %s, a copy of the class %s, whose other pools have other kubelet settings", name, class.name())
				if !user.Alpha {
					text += ". This replaces its nodes, unless `dovetail migrate in-place` runs first"
				}
			}
			user.notes = append(user.notes, older.Note{Level: older.Kept, Path: user.KubeletPath, Text: text})
		}
	}
}
