package convert_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/convert"
)

func TestConvert(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "migrate convert")
}

type outcome struct {
	out, report string
	err         error
}

func run(stdin string, args ...string) outcome {
	var out, report bytes.Buffer
	cmd := convert.Command()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&report)
	cmd.SetArgs(args)
	err := cmd.Execute()
	return outcome{out.String(), report.String(), err}
}

// pipe converts a text that must need no person.
func pipe(text string, args ...string) string {
	GinkgoHelper()
	got := run(text, append(args, "-f", "-", "--write")...)
	Expect(got.err).NotTo(HaveOccurred(), got.report)
	return got.out
}

// files maps paths to contents.
type files map[string]string

func (f files) writeTo(dir string) error {
	for name, text := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (f files) inTempDir() string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	Expect(f.writeTo(dir)).To(Succeed())
	return dir
}

func filesIn(dir string) files {
	GinkgoHelper()
	found := files{}
	Expect(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		found[name] = string(text)
		return err
	})).To(Succeed())
	return found
}

// objectsIn reads as kubectl does, and keys by kind and name.
func objectsIn(texts ...string) map[string]map[string]any {
	GinkgoHelper()
	objects := map[string]map[string]any{}
	var add func(object map[string]any)
	add = func(object map[string]any) {
		items, _ := object["items"].([]any)
		for _, item := range items {
			add(item.(map[string]any))
		}
		if u := (unstructured.Unstructured{Object: object}); u.GetName() != "" {
			Expect(objects).NotTo(HaveKey(u.GetKind() + "/" + u.GetName()))
			objects[u.GetKind()+"/"+u.GetName()] = object
		}
	}
	for _, text := range texts {
		for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(strings.TrimPrefix(text, "\ufeff")), 4096); ; {
			var object map[string]any
			if err := decoder.Decode(&object); err != nil {
				Expect(err).To(MatchError("EOF"), text)
				break
			}
			add(object)
		}
	}
	return objects
}

func field(object map[string]any, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, strings.Split(path, ".")...)
	return value
}

const (
	betaClass = `apiVersion: karpenter.k8s.aws/v1beta1
kind: EC2NodeClass
metadata:
  name: default
spec:
  amiFamily: AL2 # for now
  role: node
  subnetSelectorTerms: [{id: subnet-0a}]
  securityGroupSelectorTerms: [{id: sg-0a}]
`
	alphaTemplate = `apiVersion: karpenter.k8s.aws/v1alpha1
kind: AWSNodeTemplate
metadata:
  name: default
spec:
  subnetSelector: {Name: private}
  securityGroupSelector: {Name: nodes}
`
)

func betaPool(name, kubelet string) string {
	return `apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata:
  name: ` + name + `
spec:
  template:
    spec:
      requirements: []
      nodeClassRef:
        name: default
      kubelet: {` + kubelet + `}
`
}

func provisioner(spec string) string {
	return "apiVersion: karpenter.sh/v1alpha5\nkind: Provisioner\nmetadata: {name: p}\nspec:\n  providerRef: {name: default}\n  " + spec + "\n"
}

func stream(documents ...string) string { return strings.Join(documents, "---\n") }
