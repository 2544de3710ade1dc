package nodegroups

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/cmdio"
)

func FuzzNodeGroups(f *testing.F) {
	file := func(name string) string { return string(lo.Must(os.ReadFile(filepath.Join("testdata", name)))) }
	f.Add(file("eksctl.yaml"))
	f.Add(file("nodegroup.json"))
	f.Add(file("scaling-groups.json") + file("launch-templates.json"))
	f.Add(eksctl("{name: a, maxSize: 9223372036854775807, volumeSize: -1, maxPodsPerNode: 4294967297}, null, 7"))
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		manifests, report, err := run(text, "--role", "node")
		if err != nil && !errors.Is(err, app.ErrFindings) {
			g.Expect(err).To(MatchError(MatchRegexp("^standard input|^found no node groups|^the input has")))
			g.Expect(manifests).To(BeEmpty())
			return
		}
		g.Expect(err != nil).To(Equal(strings.Contains(report, " is NOT CONVERTED\n")))
		g.Expect(report).NotTo(ContainSubstring("\x1b"), "users' text must not steer a terminal")
		for _, entry := range lo.Must(cmdio.Read(t.Context(), []string{"-"}, strings.NewReader(manifests))) {
			g.Expect(entry.Errors).To(BeEmpty(), "all that is printed can be applied")
		}
	})
}
