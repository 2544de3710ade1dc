package userdata

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/digest"
)

const (
	nodeConfigType  = "application/node.eks.aws"
	shellType       = `text/x-shellscript; charset="us-ascii"`
	cloudConfigType = "text/cloud-config"
)

type part struct {
	Header textproto.MIMEHeader
	Body   string
}

func newPart(contentType, body string) part {
	return part{textproto.MIMEHeader{"Content-Type": {contentType}}, body}
}

// userParts splits the user's text into MIME parts, or makes it one. A YAML map gets mapType.
func userParts(text, mapType string) ([]part, error) {
	text = plain(text)
	start := strings.TrimLeft(text, " \t\n")
	var fields map[string]runtime.RawExtension
	switch lower := strings.ToLower(start); {
	case start == "":
		return nil, nil
	case strings.HasPrefix(lower, "mime-version:"), strings.HasPrefix(lower, "content-type:"):
		return readArchive(start)
	case strings.HasPrefix(start, "#!"):
		// Asked before YAML, since a script such as `echo a: b` is also a map.
		return []part{newPart(shellType, start)}, nil
	case strings.HasPrefix(start, "#cloud-config"):
		return []part{newPart(cloudConfigType, start)}, nil
	case yaml.Unmarshal([]byte(text), &fields) == nil && len(fields) > 0:
		return []part{newPart(mapType, text)}, nil
	}
	return []part{newPart(shellType, text)}, nil
}

func readArchive(text string) ([]part, error) {
	// net/mail would let through a header that the node could not read once it is a part's.
	rest := bufio.NewReader(strings.NewReader(text))
	header, err := textproto.NewReader(rest).ReadMIMEHeader()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("reading the MIME header: %w", err)
	}
	mediaType, parameters, err := mime.ParseMediaType(header.Get("Content-Type"))
	if err != nil {
		return nil, fmt.Errorf("reading the Content-Type header: %w", err)
	}
	if !strings.HasPrefix(mediaType, "multipart/") {
		body, err := io.ReadAll(rest)
		return []part{{header, string(body)}}, err
	}
	var parts []part
	reader := multipart.NewReader(rest, parameters["boundary"])
	for {
		// A raw part keeps its transfer encoding, to go with the header that names it.
		next, err := reader.NextRawPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is an archive that was cut short.
			return parts, nil
		}
		var body []byte
		if err == nil {
			body, err = io.ReadAll(next)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = fmt.Errorf("the closing line --%s-- is missing", parameters["boundary"])
		}
		if err != nil {
			return nil, fmt.Errorf("reading MIME part %d: %w", len(parts)+1, err)
		}
		parts = append(parts, part{next.Header, string(body)})
	}
}

// archive joins parts with LF line ends, which multipart.Writer cannot do. The boundary is a
// digest of the parts, so none of them can hold it.
func archive(parts []part) string {
	boundary := digest.Of(parts)
	var text strings.Builder
	fmt.Fprintf(&text, "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=%q\n\n", boundary)
	for _, p := range parts {
		fmt.Fprintf(&text, "--%s\n", boundary)
		for _, name := range slices.Sorted(maps.Keys(p.Header)) {
			for _, value := range p.Header[name] {
				fmt.Fprintf(&text, "%s: %s\n", name, value)
			}
		}
		fmt.Fprintf(&text, "\n%s\n", p.Body)
	}
	fmt.Fprintf(&text, "--%s--\n", boundary)
	return text.String()
}
