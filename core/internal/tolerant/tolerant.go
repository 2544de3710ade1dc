// Package tolerant keeps one custom resource that does not decode from hiding the others.
//
// The API server holds such an object if it was stored under an older or looser CRD, and the
// schema of a quantity lets 1e1.5 through. A client then fails the whole list or watch that the
// object is in. So replies are mended on their way in: the object loses the values that cannot be
// read, and gains v1.AnnotationUnreadable, by which it is set aside. It is never left out, since
// the instance of a claim that seems not to exist is terminated.
package tolerant

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/transport"
	kjson "sigs.k8s.io/json"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/decoding"
)

const faultsShown = 5

// Transport mends the replies about the scheme's kinds, other than Kubernetes' own. An object that
// was read through it may be patched, but an update would erase what was dropped.
func Transport(scheme *runtime.Scheme) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper { return &mender{scheme, next} }
}

type mender struct {
	scheme *runtime.Scheme
	next   http.RoundTripper
}

func (m *mender) WrappedRoundTripper() http.RoundTripper { return m.next }

func (m *mender) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := m.next.RoundTrip(request)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices || !m.concerns(request) ||
		!strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeJSON) {
		return response, err
	}
	if request.URL.Query().Get("watch") == "true" {
		response.Body = &events{Closer: response.Body, source: json.NewDecoder(response.Body), mend: m.mend}
		return response, nil
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	mended := *response
	text = m.mend(text)
	mended.Body, mended.ContentLength = io.NopCloser(bytes.NewReader(text)), int64(len(text))
	return &mended, nil
}

func (m *mender) concerns(request *http.Request) bool {
	_, path, _ := strings.Cut(request.URL.Path, "/apis/")
	group, _, _ := strings.Cut(path, "/")
	return m.scheme.IsGroupRegistered(group) && !clientgoscheme.Scheme.IsGroupRegistered(group)
}

// mend returns an object or a list that decodes. What is beyond mending is left for the client to refuse.
func (m *mender) mend(text []byte) []byte {
	var head struct {
		metav1.TypeMeta
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	if kjson.UnmarshalCaseSensitivePreserveInts(text, &head) != nil {
		return text
	}
	object, err := m.scheme.New(head.GroupVersionKind())
	if err != nil || decoding.CheckQuantities(text, reflect.TypeOf(object)) == nil && kjson.UnmarshalCaseSensitivePreserveInts(text, object) == nil {
		return text
	}
	if _, isList := object.(metav1.ListInterface); isList {
		for i, item := range head.Items {
			head.Items[i] = m.mend(item)
		}
		return lo.Must(json.Marshal(head))
	}
	kept, faults := decoding.DropUnfit(text, reflect.TypeOf(object))
	var marked unstructured.Unstructured
	if len(faults) == 0 || marked.UnmarshalJSON(kept) != nil {
		return text
	}
	why := utilerrors.NewAggregate(lo.Slice(faults, 0, faultsShown)).Error()
	marked.SetAnnotations(lo.Assign(marked.GetAnnotations(), map[string]string{v1.AnnotationUnreadable: why}))
	return lo.Must(marked.MarshalJSON())
}

// events is the body of a watch, mended one event at a time.
type events struct {
	io.Closer
	source *json.Decoder
	mend   func([]byte) []byte
	ready  bytes.Buffer
}

func (e *events) Read(p []byte) (int, error) {
	if e.ready.Len() == 0 {
		var event struct {
			Type   json.RawMessage `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if err := e.source.Decode(&event); err != nil {
			return 0, err
		} else if event.Type == nil || event.Object == nil {
			return 0, errors.New("a watch event lacks its type or object")
		}
		for _, part := range [][]byte{[]byte(`{"type":`), event.Type, []byte(`,"object":`), e.mend(event.Object), []byte("}\n")} {
			e.ready.Write(part)
		}
	}
	return e.ready.Read(p)
}
