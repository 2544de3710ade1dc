package convert_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

func FuzzConvert(f *testing.F) {
	for _, path := range lo.Must(filepath.Glob("testdata/before/*/*.*")) {
		f.Add(string(lo.Must(os.ReadFile(path))))
	}
	f.Add(stream(betaClass, betaPool("a", "maxPods: 20")))
	f.Add("\ufeff" + strings.ReplaceAll(stream(alphaTemplate, provisioner("ttlSecondsUntilExpired: 9223372036854775807")), "\n", "\r\n"))
	f.Add(stream(alphaTemplate, provisioner(`limits: {resources: {cpu: "1e-999999999"}}`)))
	f.Add(alphaTemplate + `  blockDeviceMappings: [{deviceName: a, ebs: {volumeSize: "1e-999999999"}}]`)
	f.Fuzz(func(t *testing.T, text string) {
		g, args := NewWithT(t), []string{"-f", "-", "--write", "--role", "node"}
		first := run(text, args...)
		if first.err != nil {
			g.Expect(first.report).To(MatchRegexp(`(?m)^standard input(:\d+)?: error: `), "%v", first.err)
		}
		if strings.Contains(first.report, "No change in 1 file") {
			g.Expect(first.out).To(Equal(text), "what is not converted is left as it is")
		} else if first.err == nil {
			second := run(first.out, args...)
			g.Expect(second.out, second.err).To(Equal(first.out), "nothing is left for a second run")
		}
	})
}
