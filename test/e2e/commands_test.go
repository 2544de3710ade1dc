package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

// doctorsDenials counts by code the calls beyond the controller's policy that doctor made.
var doctorsDenials = map[string]int{}

var _ = Describe("A command", func() {
	It("doctor passes a sound class, finds what is broken, and changes nothing", func(ctx context.Context) {
		s := begin(ctx, "doctor")
		s.addPool(ctx, pool{class: s.addClass(ctx, "amiSelectorTerms: [{alias: al2023@latest}]")})
		before := cluster.AWS.Errors()
		DeferCleanup(func() {
			for _, code := range []string{"UnauthorizedOperation", "AccessDeniedException"} {
				doctorsDenials[code] += cluster.AWS.Errors()[code] - before[code]
			}
		})
		doctor := func(queue string) (string, error) {
			return cluster.Command(ctx, "", "doctor", "--interruption-queue", queue)
		}
		// The controller must first make the class's profile and template.
		Eventually(func() string {
			printed, _ := doctor(awssim.QueueName)
			_, printed, _ = strings.Cut(printed, "EC2NodeClass doctor\n")
			printed, _, _ = strings.Cut(printed, "\n\n")
			return printed
		}).Should(And(MatchRegexp(`ok +may call ec2:CreateFleet`), MatchRegexp(`ok +may call ec2:RunInstances`), Not(ContainSubstring("PROBLEM"))))

		create(ctx, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: validation.webhook.karpenter.sh}}`)
		webhook := object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
		webhook.SetName("validation.webhook.karpenter.sh")
		DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(cluster.Client.Delete(ctx, webhook)) })
		printed, err := doctor("absent")
		AddReportEntry("doctor", printed, ReportEntryVisibilityFailureOrVerbose)
		Expect(err).To(MatchError(ContainSubstring("exit status 1")))
		Expect(printed).To(And(
			MatchRegexp(`PROBLEM .*validation.webhook.karpenter.sh.*\s+Fix: kubectl delete`), MatchRegexp(`PROBLEM +queue absent does not exist`),
			MatchRegexp(`ok +CRD ec2nodeclasses`), MatchRegexp(`not checked +the node role's access`),
		))
		Expect(s.launched()).To(BeEmpty())
	})

	It("catalog prints the account's types as a file with which any class can be planned", func(ctx context.Context) {
		tags := awssim.Tags{"story": "catalog"}
		cluster.AWS.Reserve(awssim.Reservation{Type: "r6i.large", Zone: zoneA, Count: 3, Tags: tags})
		class := local.Class("default", local.LatestImage+"\n  capacityReservationSelectorTerms: [{tags: {story: catalog}}]")
		Expect(cluster.Command(ctx, string(lo.Must(class.MarshalJSON())), "catalog", "--account", "-f", "-", "r6i.large")).To(And(
			MatchRegexp(`r6i.large .* 3 free`), ContainSubstring("current AWS list prices for "+awssim.Region+"; current spot prices"),
		))

		file, general := filepath.Join(GinkgoT().TempDir(), "catalog.json"), filepath.Join("..", "..", "examples", "general.yaml")
		Expect(os.WriteFile(file, []byte(lo.Must(cluster.Command(ctx, "", "catalog", "--account", "-o", "json", "m6i.*"))), 0o600)).To(Succeed())
		Expect(cluster.Command(ctx, "", "plan", "-f", general, "--catalog", file)).To(ContainSubstring("m6i."))
	})
})
