package kubeconfig_test

import (
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/dovetail-autoscaler/dovetail/core/kubeconfig"
)

func TestKubeconfig(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "kubeconfig")
}

var _ = DescribeTable("The cluster is that of",
	func(args []string, want string) {
		GinkgoT().Chdir(GinkgoT().TempDir())
		for _, file := range []string{"env", "flag"} {
			Expect(clientcmd.WriteToFile(api.Config{
				Clusters:       map[string]*api.Cluster{"a": {Server: "https://127.0.0.1/" + file + "/a"}, "b": {Server: "https://127.0.0.1/" + file + "/b"}},
				Contexts:       map[string]*api.Context{"a": {Cluster: "a"}, "b": {Cluster: "b"}},
				CurrentContext: "a",
			}, file)).To(Succeed())
		}
		GinkgoT().Setenv("KUBECONFIG", filepath.Join(".", "env"))
		var source kubeconfig.Source
		flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
		source.AddFlags(flags)
		Expect(flags.Parse(args)).To(Succeed())
		Expect(source.Config().ClientConfig()).To(HaveField("Host", HaveSuffix(want)))
	},
	Entry("KUBECONFIG, without flags", nil, "/env/a"),
	Entry("--kubeconfig, ahead of the variable", []string{"--kubeconfig=flag"}, "/flag/a"),
	Entry("--context, ahead of the current one", []string{"--context=b"}, "/env/b"),
)
