package convert

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/edit"
)

// movedField matches the path, as a JSON pointer or with dots, of a field that v1 keeps elsewhere.
// A patch that adds it applies without complaint, and the API server may then drop it.
const movedField = `\bspec[./](disruption[./]expireAfter|template[./]spec[./]kubelet|ttlSecondsAfterEmpty|ttlSecondsUntilExpired|kubeletConfiguration|providerRef)\b`

var isMovedField = regexp.MustCompile(movedField).MatchString

// mayPatchKarpenter is false for a document about other kinds, whose fields may have the same names.
// A list of operations names no kind at all.
func (d *document) mayPatchKarpenter() bool {
	_, isList := d.root.Data().([]any)
	return isList || d.file.mentionsKarpenter(d.text) || strings.Contains(d.text, "NodePool") || strings.Contains(d.text, "Provisioner")
}

// patchFiles returns the files that a kustomization applies as patches.
func (d *document) patchFiles() []string {
	var paths []string
	for list, field := range map[string]edit.Path{"patches": {"path"}, "patchesStrategicMerge": nil} {
		for i := range edit.Len(d.root.Data(), edit.At(list)) {
			paths = append(paths, edit.Text(d.root.Data(), edit.At(list).Item(i).To(field...)))
		}
	}
	return lo.Map(lo.Compact(paths), func(path string, _ int) string { return filepath.Join(d.file.dir(), path) })
}

// setPatchesAside blocks the old objects that are patches. One may look complete, and the defaults
// that a conversion writes out would then override its base.
func setPatchesAside(documents []*document) {
	patches := lo.Keyify(lo.FlatMap(documents, func(d *document, _ int) []string { return d.patchFiles() }))
	for _, d := range documents {
		if !lo.HasKey(patches, d.file.real) {
			continue
		}
		// A patch is no pool's class, and no class's user.
		old := lo.Filter(d.objects, func(o *object, _ int) bool { return o.Old })
		d.objects = nil
		if len(old) > 0 {
			d.faults = nil
		}
		for _, o := range old {
			o.fail(nil, "this is a Kustomize patch: convert it by hand, and add no defaults to it")
		}
	}
}
