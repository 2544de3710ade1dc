package userdata_test

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/userdata"
)

func TestUserData(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "User data")
}

var cluster = userdata.Cluster{Name: "demo", Endpoint: "https://api.example", CABundle: "Q0E=", ServiceCIDR: "10.100.0.0/16", DNS: "10.100.0.10"}

type part struct{ Type, Encoding, Body string }

func al2023(text string) *awsv1.EC2NodeClassSpec {
	return &awsv1.EC2NodeClassSpec{AMIFamily: awsv1.AMIFamilyAL2023, UserData: text}
}

// parse reads user data back as nodeadm does.
func parse(text string, err error) []part {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	Expect(text).NotTo(ContainSubstring("\r"))
	message := lo.Must(mail.ReadMessage(strings.NewReader(text)))
	mediaType, parameters := lo.Must2(mime.ParseMediaType(message.Header.Get("Content-Type")))
	Expect(mediaType).To(Equal("multipart/mixed"))
	var parts []part
	for reader := multipart.NewReader(message.Body, parameters["boundary"]); ; {
		next, err := reader.NextRawPart()
		if errors.Is(err, io.EOF) {
			return parts
		}
		Expect(err).NotTo(HaveOccurred())
		mediaType, _ := lo.Must2(mime.ParseMediaType(next.Header.Get("Content-Type")))
		parts = append(parts, part{mediaType, next.Header.Get("Content-Transfer-Encoding"), string(lo.Must(io.ReadAll(next)))})
	}
}

const (
	shell      = "text/x-shellscript"
	nodeConfig = "application/node.eks.aws"
	twoParts   = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n--//\nContent-Type: text/x-shellscript\n" +
		"Content-Transfer-Encoding: base64\n\nZWNobw==\n--//\nContent-Type: application/node.eks.aws\n\nkind: NodeConfig\n--//--\n"
)

var _ = Describe("AL2023", func() {
	It("tells nodeadm the cluster, the kubelet's settings, and the labels that a kubelet may set", func() {
		spec := al2023("")
		spec.InstanceStorePolicy = "RAID0"
		spec.Kubelet = &awsv1.KubeletConfiguration{MaxPods: new(int32(110)), EvictionHard: awsv1.Thresholds{"memory.available": "5%"}, CPUCFSQuota: new(false)}
		parts := parse(userdata.Render(spec, cluster, userdata.Node{
			MaxPods: 8, Taints: []corev1.Taint{{Key: "gpu", Value: "true", Effect: "NoSchedule"}},
			Labels: map[string]string{"team": "a", "k8s.io": "", "notkubernetes.io/x": "1", "kubernetes.io/role": "x", "node-restriction.kubernetes.io/a": "b", "a.k8s.io/b": "c"},
		}))
		Expect(parts).To(HaveExactElements(HaveField("Type", nodeConfig)))
		Expect(parts[0].Body).To(MatchYAML(`
apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster: {name: demo, apiServerEndpoint: "https://api.example", certificateAuthority: Q0E=, cidr: 10.100.0.0/16}
  instance: {localStorage: {strategy: RAID0}}
  kubelet:
    flags: ["--node-labels=k8s.io=,notkubernetes.io/x=1,team=a"]
    config:
      maxPods: 8
      clusterDNS: [10.100.0.10]
      cpuCFSQuota: false
      evictionHard: {memory.available: 5%}
      registerWithTaints: [{key: gpu, value: "true", effect: NoSchedule}]`))
		Expect(*spec.Kubelet.MaxPods).To(BeEquivalentTo(110))
	})

	DescribeTable("puts before its own part",
		func(text string, want ...part) {
			parts := parse(userdata.Render(al2023(text), cluster, userdata.Node{}))
			Expect(parts[:len(parts)-1]).To(Equal(want))
			Expect(parts[len(parts)-1].Body).To(ContainSubstring("name: demo"))
		},
		Entry("a script", "echo hello\n", part{shell, "", "echo hello\n"}),
		Entry("a script that is also a YAML map", "#!/bin/sh\necho a: b\n", part{shell, "", "#!/bin/sh\necho a: b\n"}),
		Entry("a script saved on Windows", "\uFEFF#!/bin/sh\r\ntrue\r\n", part{shell, "", "#!/bin/sh\ntrue\n"}),
		Entry("a script that imitates MIME", "#!/bin/sh\n--//--\nContent-Type: x\n\n--", part{shell, "", "#!/bin/sh\n--//--\nContent-Type: x\n\n--"}),
		Entry("a NodeConfig", "# mine\n---\nkind: NodeConfig\nspec: {}\n", part{nodeConfig, "", "# mine\n---\nkind: NodeConfig\nspec: {}\n"}),
		Entry("a cloud-config", "#cloud-config\npackages: [jq]\n", part{"text/cloud-config", "", "#cloud-config\npackages: [jq]\n"}),
		Entry("an archive's parts, in order", "\n"+twoParts, part{shell, "base64", "ZWNobw=="}, part{nodeConfig, "", "kind: NodeConfig"}),
		Entry("the parts of an archive with CRLF", strings.ReplaceAll(twoParts, "\n", "\r\n"), part{shell, "base64", "ZWNobw=="}, part{nodeConfig, "", "kind: NodeConfig"}),
		Entry("a lone MIME part", "Content-Type: text/x-shellscript\n\ntrue", part{shell, "", "true"}),
	)

	It("keeps as text a script that holds earlier user data, boundary and all", func() {
		script := "#!/bin/sh\n" + lo.Must(userdata.Render(al2023(""), cluster, userdata.Node{}))
		Expect(parse(userdata.Render(al2023(script), cluster, userdata.Node{}))).To(HaveExactElements(part{shell, "", script}, HaveField("Type", nodeConfig)))
	})

	It("keeps hostile values as text", func() {
		const hostile = "a\"b'\n--//--\nflags: [x]\n$(reboot) `id` #"
		spec := al2023("")
		spec.Kubelet = &awsv1.KubeletConfiguration{ClusterDNS: []string{hostile}}
		parts := parse(userdata.Render(spec, userdata.Cluster{Name: hostile}, userdata.Node{Taints: []corev1.Taint{{Key: "k", Value: hostile}}}))
		var config struct {
			Spec struct {
				Cluster struct{ Name string }
				Kubelet struct {
					Flags  []string
					Config struct {
						ClusterDNS         []string
						RegisterWithTaints []corev1.Taint
					}
				}
			}
		}
		Expect(parts).To(HaveLen(1))
		Expect(yaml.Unmarshal([]byte(parts[0].Body), &config)).To(Succeed())
		kubelet := config.Spec.Kubelet
		Expect([]string{config.Spec.Cluster.Name, kubelet.Config.ClusterDNS[0], kubelet.Config.RegisterWithTaints[0].Value}).To(HaveEach(hostile))
		Expect(kubelet.Flags).To(BeEmpty())
	})

	It("refuses a label that would add a flag", func() {
		Expect(userdata.Render(al2023(""), cluster, userdata.Node{Labels: map[string]string{"a": "b --v=9"}})).Error().To(MatchError(ContainSubstring(`label "a"`)))
	})

	DescribeTable("refuses",
		func(text string, want error) {
			Expect(userdata.Render(al2023(text), cluster, userdata.Node{})).Error().To(MatchError(want))
		},
		Entry("an archive that is cut short", strings.TrimSuffix(twoParts, "--//--\n"), userdata.ErrMalformed),
		Entry("an archive whose boundary never comes", strings.Replace(twoParts, `"//"`, "other", 1), userdata.ErrMalformed),
		Entry("an archive without a boundary", "Content-Type: multipart/mixed\n\nx", userdata.ErrMalformed),
		Entry("text that leaves no room for its own", strings.Repeat("x", 16300), userdata.ErrTooLarge),
	)
})

var _ = It("passes the Custom family's text on untouched, up to EC2's limit", func() {
	text := strings.Repeat("\r\n", 8192)
	Expect(userdata.Render(&awsv1.EC2NodeClassSpec{AMIFamily: "Custom", UserData: text}, cluster, userdata.Node{})).To(Equal(text))
	Expect(userdata.Render(&awsv1.EC2NodeClassSpec{AMIFamily: "Custom", UserData: text + "x"}, cluster, userdata.Node{})).Error().To(MatchError(userdata.ErrTooLarge))
})
