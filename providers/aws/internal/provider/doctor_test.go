package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// servingLists serves lists of custom resources, given by "group/plural/Kind", and refuses every other call.
func servingLists(lists map[string][]string) *httptest.Server {
	replies, groups := map[string]string{"/version": "{}", "/api": "{}"}, metav1.APIGroupList{}
	resources := map[string][]metav1.APIResource{}
	for key, items := range lists {
		parts := strings.Split(key, "/")
		version, plural, kind := parts[0]+"/v1", parts[1], parts[2]
		resources[parts[0]] = append(resources[parts[0]], metav1.APIResource{Name: plural, Kind: kind})
		items = lo.Map(items, func(item string, _ int) string {
			return fmt.Sprintf("{apiVersion: %s, kind: %s, %s}", version, kind, item)
		})
		replies["/apis/"+version+"/"+plural] = fmt.Sprintf("{apiVersion: %s, kind: %sList, items: [%s]}", version, kind, strings.Join(items, ", "))
	}
	for group, served := range resources {
		groups.Groups = append(groups.Groups, metav1.APIGroup{Name: group, Versions: []metav1.GroupVersionForDiscovery{{GroupVersion: group + "/v1", Version: "v1"}}})
		replies["/apis/"+group+"/v1"] = string(lo.Must(json.Marshal(metav1.APIResourceList{GroupVersion: group + "/v1", APIResources: served})))
	}
	replies["/apis"] = string(lo.Must(json.Marshal(groups)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if reply, found := replies[r.URL.Path]; found {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(lo.Must(yaml.YAMLToJSON([]byte(reply))))
		} else {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	DeferCleanup(server.Close)
	return server
}

var _ = It("doctor names each object that does not decode, and checks the others", func(ctx context.Context) {
	server := servingLists(map[string][]string{
		"karpenter.sh/nodepools/NodePool": {
			"metadata: {name: minute}, spec: {limits: {cpu: '1e-999999999'}}", "metadata: {name: alpha}, spec: {limits: {resources: {cpu: 1}}}", "metadata: {name: sound}",
		},
		"karpenter.sh/nodeclaims/NodeClaim": {"metadata: {name: odd}, spec: {resources: {requests: {cpu: '1e1.5'}}}"},
		"karpenter.k8s.aws/ec2nodeclasses/EC2NodeClass": {
			"metadata: {name: broken}, spec: {role: node, kubelet: {maxPods: many}}",
			"metadata: {name: bare}",
			"metadata: {name: tagged}, spec: {role: node, amiSelectorTerms: [{alias: al2023@latest}], tags: {'aws:a': b}}",
		},
	})
	cfg := aws.Config{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}, RetryMaxAttempts: 1}
	d, err := newDoctor(ctx, cfg, &rest.Config{Host: server.URL, QPS: -1}, options{clusterName: "demo"})
	Expect(err).NotTo(HaveOccurred())
	var printed strings.Builder
	Expect(d.Run(ctx, &printed)).To(MatchError(ContainSubstring("found a problem")))
	GinkgoWriter.Print(printed.String())
	Expect(printed.String()).To(And(
		MatchRegexp(`PROBLEM +NodePool minute cannot be read.*spec.limits.cpu.*\s+Fix: kubectl edit nodepool minute\n`),
		MatchRegexp(`PROBLEM +NodePool alpha cannot be read.*spec.limits.resources`),
		MatchRegexp(`PROBLEM +NodeClaim odd cannot be read.*spec.resources.requests.cpu`),
		MatchRegexp(`EC2NodeClass broken\n +PROBLEM .*spec.kubelet.maxPods.*\s+Fix: .*\n +not checked .*\n\n`),
		MatchRegexp(`(?s)EC2NodeClass tagged\n.*PROBLEM [^\n]*aws:a`),
		Not(ContainSubstring("sound")),
	))
})
