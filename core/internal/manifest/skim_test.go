package manifest

import (
	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = ginkgo.It("A List's item loses its unread fields, and none of the same name elsewhere", func() {
	const pod = `{"kind":"Pod","metadata":{"labels":{"env":"a"}},"spec":{"containers":[{"env":[{"name":"b"}],"name":"c"},{"env":[]}],"env":"d"}}`
	cut := newUnread([]string{"Pod.spec.containers.env", "Node.metadata"})
	Expect(string(cut.skim(document{text: []byte(pod), isJSON: true}).text)).To(
		MatchJSON(`{"kind":"Pod","metadata":{"labels":{"env":"a"}},"spec":{"containers":[{"name":"c"},{}],"env":"d"}}`))
})
