package interruption

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func FuzzMessage(f *testing.F) {
	for _, seed := range []string{
		`{"source":"aws.ec2","detail-type":"EC2 Spot Instance Interruption Warning","time":"2030-01-01T00:00:00Z","detail":{"instance-id":"i-1"}}`,
		`{"source":"aws.ec2","detail-type":"EC2 Instance State-change Notification","detail":{"instance-id":"i-1","state":"stopped"}}`,
		`{"source":"aws.ec2","detail-type":"EC2 Instance Rebalance Recommendation","time":"soon","detail":null}`,
		`{"source":"aws.health","detail-type":"AWS Health Event","detail":{"service":"EC2","eventTypeCategory":"scheduledChange",
		  "affectedEntities":[{"entityValue":"i-1"},{"entityValue":"i-2","status":"RESOLVED"},{}]}}`,
		`{"source":"other","detail":7}`, `[]`, ``,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		g := NewWithT(t)
		notices, err := parse(body)
		if err != nil || len(notices) == 0 {
			g.Expect(notices).To(BeEmpty())
			return
		}
		// Only AWS's own events may cost a node, and only one that they name.
		var texts []string
		for tokens := json.NewDecoder(strings.NewReader(body)); ; {
			tokens.UseNumber()
			token, err := tokens.Token()
			if err != nil {
				break
			} else if text, ok := token.(string); ok {
				texts = append(texts, text)
			}
		}
		g.Expect(texts).To(ContainElement(BeElementOf("aws.ec2", "aws.health")))
		for _, n := range notices {
			g.Expect(texts).To(ContainElement(And(Equal(n.instanceID), Not(BeEmpty()))))
			g.Expect(meanings).To(HaveKey(n.kind))
		}
		g.Expect(parse(body[:strings.LastIndexByte(body, '}')])).Error().To(HaveOccurred(), "when cut short")
	})
}
