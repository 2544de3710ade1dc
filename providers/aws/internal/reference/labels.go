package main

import (
	"cmp"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// name is a string constant of the source.
type name struct{ dir, identifier, value, comment string }

var (
	ownKey    = regexp.MustCompile(`^(dovetail\.sh/[a-z-]+|[a-z]+\.dovetail\.sh/[a-z-]*)$`)
	sharedKey = regexp.MustCompile(`^(Label|Annotation|TaintKey)|Finalizer$`)
	// notKubernetes are packages whose keys name things in the cloud.
	notKubernetes = []string{"tags", "launchtemplate"}
)

// labelsPage lists the keys that the API packages declare, and every key in Dovetail's own
// domain, each with its constant's comment.
func labelsPage(source fs.FS, modules ...string) (*page, error) {
	sections := map[string]map[string]string{}
	for _, module := range modules {
		names, err := constants(source, module)
		if err != nil {
			return nil, err
		}
		for _, n := range names {
			own := ownKey.MatchString(n.value) && !slices.Contains(notKubernetes, path.Base(n.dir))
			if shared := strings.Contains(n.dir, "/apis/") && sharedKey.MatchString(n.identifier); own || shared {
				section := sectionOf(n.identifier, own)
				key := n.value + lo.Ternary(strings.HasSuffix(n.value, "/"), "NAME", "")
				sections[section] = lo.Assign(sections[section])
				sections[section][key] = cmp.Or(sections[section][key], describe(n.comment, n.identifier))
			}
		}
	}
	p := newPage("Labels and annotations", "A NodePool's requirements and a pod's selectors can also use Kubernetes' own labels for "+
		"the instance type, zone, region, architecture, operating system and Windows build. `dovetail catalog -o json` shows every instance type's values.")
	for _, title := range []string{"Labels", "Annotations", "Dovetail's own", "Taints and finalizers"} {
		p.paragraph("## " + title)
		p.table([]string{"Key", "Meaning"}, lo.Map(slices.Sorted(maps.Keys(sections[title])), func(key string, _ int) []string {
			return []string{code(key), prose(sections[title][key])}
		}))
	}
	return p, nil
}

func sectionOf(identifier string, own bool) string {
	switch {
	case own && !strings.HasPrefix(identifier, "TaintKey"):
		return "Dovetail's own"
	case strings.HasPrefix(identifier, "Label"):
		return "Labels"
	case strings.HasPrefix(identifier, "Annotation"):
		return "Annotations"
	}
	return "Taints and finalizers"
}

// constants returns the string constants under a directory that need no import to be worked out.
func constants(source fs.FS, root string) ([]name, error) {
	fset, packages := token.NewFileSet(), map[string][]*ast.File{}
	err := fs.WalkDir(source, root, func(file string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(source, file)
		if err != nil {
			return err
		}
		parsed, err := parser.ParseFile(fset, file, text, parser.ParseComments)
		packages[path.Dir(file)] = append(packages[path.Dir(file)], parsed)
		return err
	})
	if err != nil {
		return nil, err
	}
	var names []name
	for _, dir := range slices.Sorted(maps.Keys(packages)) {
		// With no importer the check reports errors, but still evaluates the package's own constants.
		checked, _ := (&types.Config{IgnoreFuncBodies: true, Error: func(error) {}}).Check(dir, fset, packages[dir], nil)
		for _, file := range packages[dir] {
			for _, declaration := range file.Decls {
				group, ok := declaration.(*ast.GenDecl)
				if !ok || group.Tok != token.CONST {
					continue
				}
				for _, spec := range group.Specs {
					spec := spec.(*ast.ValueSpec)
					comment := cmp.Or(spec.Doc, spec.Comment, lo.Ternary(len(group.Specs) == 1, group.Doc, nil)).Text()
					if c, ok := checked.Scope().Lookup(spec.Names[0].Name).(*types.Const); ok && c.Val().Kind() == constant.String {
						names = append(names, name{dir, c.Name(), constant.StringVal(c.Val()), comment})
					}
				}
			}
		}
	}
	return names, nil
}
