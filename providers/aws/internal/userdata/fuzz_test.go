package userdata

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/pelletier/go-toml/v2"
	"github.com/samber/lo"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

func FuzzUserData(f *testing.F) {
	for _, seed := range []string{
		"", "#!/bin/bash\r\necho a: b\r\n", "\ufeff#cloud-config\nruncmd: [ls]\n", "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n",
		"MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n--//\nContent-Type: text/x-shellscript\nContent-Transfer-Encoding: base64\n\nZWNobw==\n--//\n\nplain\n--//--\n",
		"Content-Type: text/x-shellscript;\n charset=utf-8\n\necho\n", "<powershell>\necho `\n</powershell>",
		"[settings.kubernetes]\ncluster-name = 'other'\nnode-labels.team = 'b'\n[[settings.a]]\nb = [1, 2.5, inf, 2030-01-01, {c = true}]\n", "settings = 1\n",
	} {
		f.Add(seed)
	}
	cluster, node := Cluster{Name: "demo", Endpoint: "https://api.example"}, Node{Labels: map[string]string{"team": "a"}, MaxPods: 8}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		render := func(family awsv1.AMIFamily) (string, bool) {
			spec := &awsv1.EC2NodeClassSpec{AMIFamily: family, UserData: text}
			merged, err := Render(spec, cluster, node)
			if err != nil {
				g.Expect(err).To(Or(MatchError(ErrMalformed), MatchError(ErrTooLarge)), "the class must be told")
				return "", false
			}
			g.Expect(len(merged)).To(BeNumerically("<=", maxBytes))
			g.Expect(Render(spec, cluster, node)).To(Equal(merged))
			return merged, true
		}
		bodies := func(parts []part) []string {
			return lo.Map(parts, func(p part, _ int) string { return strings.TrimRight(p.Body, "\r") })
		}
		for _, family := range []awsv1.AMIFamily{awsv1.AMIFamilyAL2, awsv1.AMIFamilyAL2023} {
			if merged, ok := render(family); ok {
				parts, err := readArchive(merged)
				g.Expect(bodies(parts), err).To(HaveExactElements(append(
					lo.Map(bodies(lo.Must(userParts(text, shellType))), func(body string, _ int) OmegaMatcher { return Equal(body) }),
					ContainSubstring(cluster.Endpoint))), "the user's parts, and then ours")
			}
		}
		if merged, ok := render(awsv1.AMIFamilyBottlerocket); ok {
			var own, both table
			g.Expect(toml.Unmarshal([]byte(plain(text)), &own)).To(Succeed())
			g.Expect(toml.Unmarshal([]byte(merged), &both)).To(Succeed())
			g.Expect(both["settings"]).To(HaveKeyWithValue("kubernetes", And(
				HaveKeyWithValue("cluster-name", "demo"), HaveKeyWithValue("node-labels", HaveKeyWithValue("team", "a")))))
			g.Expect(lo.Keys(both)).To(ContainElements(lo.Keys(own)))
		}
		if merged, ok := render(awsv1.AMIFamilyWindows2022); ok {
			g.Expect(blockTag.FindAllString(merged, -1)).To(Equal([]string{"<powershell>", "</powershell>"}))
			g.Expect(merged).To(MatchRegexp(`\n\n& .*'demo'.*\n</powershell>\n$`))
		}
	})
}
