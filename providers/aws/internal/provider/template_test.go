package provider

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/tags"
)

// inSource returns the submatches of a pattern in the code of the running controller.
func inSource(pattern string) (found [][]string) {
	for _, path := range slices.Concat(lo.Must(filepath.Glob("../*/*.go")), lo.Must(filepath.Glob("../controllers/*/*.go"))) {
		if !strings.HasSuffix(path, "_test.go") && !strings.HasPrefix(path, "../fake/") && !strings.HasPrefix(path, "../doctor/") {
			found = append(found, regexp.MustCompile(pattern).FindAllStringSubmatch(string(lo.Must(os.ReadFile(path))), -1)...)
		}
	}
	return found
}

var _ = Describe("The CloudFormation template", func() {
	type statement struct {
		Action, Resource []string
		Condition        map[string]map[string]json.RawMessage
	}
	var (
		document   string
		statements []statement
		events     []string
	)
	BeforeEach(func() {
		var template struct {
			Resources map[string]struct {
				Properties struct {
					PolicyDocument struct {
						Text string `json:"Fn::Sub"`
					}
					EventPattern struct {
						Types []string `json:"detail-type"`
					}
				}
			}
		}
		Expect(yaml.Unmarshal(lo.Must(os.ReadFile("../../cloudformation.yaml")), &template)).To(Succeed())
		events = nil
		for _, resource := range template.Resources {
			events = append(events, resource.Properties.EventPattern.Types...)
		}
		document = template.Resources["ControllerPolicy"].Properties.PolicyDocument.Text
		var policy struct{ Statement []statement }
		Expect(json.Unmarshal([]byte(document), &policy)).To(Succeed())
		statements = policy.Statement
	})

	It("allows each call that the code makes, and no other", func() {
		// Every call of the SDK takes an input named after it.
		calls := lo.UniqMap(inSource(`\b([a-z0-9]+)\.([A-Z]\w+)Input\{`), func(match []string, _ int) string {
			return strings.Replace(match[1], "arczonalshift", "arc-zonal-shift", 1) + ":" + match[2]
		})
		allowed := lo.Uniq(lo.FlatMap(statements, func(s statement, _ int) []string { return s.Action }))
		Expect(allowed).To(ConsistOf(append(calls, "iam:PassRole", "iam:TagInstanceProfile")))
	})

	It("demands only tags that the code sets", func() {
		set := append(lo.Keys(tags.ForClass("${ClusterName}", fake.Class(""))), tags.NodePool, "topology.kubernetes.io/region")
		demanded := regexp.MustCompile(`"aws:Re\w+Tag/([^"]+)"`).FindAllStringSubmatch(document, -1)
		Expect(lo.UniqMap(demanded, func(match []string, _ int) string { return match[1] })).To(ConsistOf(set))
	})

	It("lets nothing of another cluster be deleted", func() {
		deleting := lo.Filter(statements, func(s statement, _ int) bool {
			return slices.ContainsFunc(s.Action, regexp.MustCompile(`^(ec2|iam):(Delete|Terminate|Remove)`).MatchString)
		})
		Expect(deleting).To(HaveEach(HaveField("Condition", HaveKeyWithValue("StringEquals", HaveKey("aws:ResourceTag/kubernetes.io/cluster/${ClusterName}")))))
	})

	It("fits IAM's limit with the longest names", func() {
		name := strings.Repeat("x", 46)
		filled := strings.NewReplacer(
			"${ClusterName}", name, "${AWS::Partition}", "aws-us-gov", "${AWS::Region}", "ap-southeast-1", "${AWS::AccountId}", "111122223333",
			"${NodeRole.Arn}", "arn:aws-us-gov:iam::111122223333:role/DovetailNodeRole-"+name, "${Queue.Arn}", "arn:aws-us-gov:sqs:ap-southeast-1:111122223333:"+name,
		).Replace(document)
		Expect(filled).NotTo(ContainSubstring("${"))
		Expect(len(strings.Join(strings.Fields(filled), ""))).To(BeNumerically("<=", 6144))
	})

	It("sends to the queue each kind of event that the code reads", func() {
		read := inSource(`[ /"](EC2 [A-Z][\w -]+ (?:Warning|Recommendation|Notification)|AWS Health Event)"`)
		Expect(events).To(ConsistOf(lo.UniqMap(read, func(match []string, _ int) string { return match[1] })))
	})
})
