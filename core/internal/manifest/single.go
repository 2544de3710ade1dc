package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/dovetail-autoscaler/dovetail/core/internal/decoding"
)

// readOneDocument returns, as JSON, a file that is one YAML or JSON mapping and no Kubernetes object.
// shape describes that mapping, for the error of a file that is something else.
func readOneDocument(path string, stdin io.Reader, limit int64, shape string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, errors.New("this is a directory, and one file is needed")
	}
	text, err := readFile(path, stdin, limit)
	if errors.Is(err, errTooLarge) {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", limit>>20)
	} else if err != nil {
		return nil, err
	}
	documents, err := splitDocuments(path, text)
	if err != nil {
		// The caller names the file.
		return nil, errors.Unwrap(err)
	}
	var values [][]byte
	for _, doc := range documents {
		more, repeated, err := doc.toJSON()
		if err != nil {
			return nil, err
		} else if len(repeated) > 0 {
			return nil, errors.New(strings.TrimSuffix(repeated[0], "; the last is used"))
		}
		values = append(values, lo.Reject(more, func(value []byte, _ int) bool { return string(value) == "null" })...)
	}
	if len(values) != 1 || values[0][0] != '{' {
		return nil, errors.New("the file must hold one document, " + shape)
	}
	var head metav1.TypeMeta
	if json.Unmarshal(values[0], &head) == nil && head.APIVersion != "" && head.Kind != "" {
		return nil, fmt.Errorf("this is a %s; the file must hold a document %s", head.Kind, shape)
	}
	return values[0], nil
}

// decodeStrictly refuses unknown and repeated fields, and names the field of each fault.
func decodeStrictly[T any](text []byte, into *T) error {
	faults, err := kjson.UnmarshalStrict(text, into)
	if err != nil {
		return decoding.Locate(text, reflect.TypeFor[T](), err)
	}
	return errors.Join(lo.Map(faults, func(fault error, _ int) error {
		if at, ok := fault.(kjson.FieldError); ok && strings.HasPrefix(fault.Error(), "unknown") { //nolint:errorlint // Strict faults are not wrapped.
			return unknownField(reflect.TypeFor[T](), at.FieldPath())
		}
		return fault
	})...)
}

// inFile names the file in each of the first faults.
func inFile(path string, err error) error {
	faults := firstFaults(split(err))
	return errors.Join(lo.Map(faults, func(err error, _ int) error { return fmt.Errorf("%s: %w", nameOfFile(path), err) })...)
}

func nameOfFile(path string) string { return lo.Ternary(path == "-", "standard input", path) }
