package snapshot_test

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/internal/snapshot"
)

func TestSnapshot(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Snapshot")
}

var _ = It("A snapshot is a List of its header and the kinds that are read", func() {
	var file bytes.Buffer
	header := snapshot.Header{Time: time.Date(2026, time.July, 20, 12, 0, 0, 0, time.UTC), Live: true}
	Expect(snapshot.Write(&file, header, []runtime.Object{&corev1.Pod{}, &corev1.Secret{}})).To(Equal(1))
	var list struct{ Items []json.RawMessage }
	Expect(json.Unmarshal(file.Bytes(), &list)).To(Succeed())
	Expect(list.Items).To(HaveLen(2))
	Expect(snapshot.Parse(list.Items[0])).To(And(HaveField("Time", header.Time), HaveField("Live", true), HaveField("Version", 2)))
})

var _ = DescribeTable("A header is refused",
	func(text, message string) {
		Expect(snapshot.Parse([]byte(text))).Error().To(MatchError(ContainSubstring(message)))
	},
	Entry("without a version", `{}`, "version must be"),
	Entry("if it is newer", `{"version": 3}`, "use a newer dovetail"),
	Entry("without a time", `{"version": 1}`, "time is missing"),
	Entry("with a field of the wrong type", `{"version": 1, "flags": 7}`, "flags"),
	Entry("with a limit that is no quantity", `{"version": 1, "clusterLimits": {"cpu": "1e1.5"}}`, "cpu"),
	Entry("with a catalogue missing", `{"version": 1, "time": "2026-07-20T12:00:00Z", "pools": {"general": 0}}`, "pools.general is 0"),
)
