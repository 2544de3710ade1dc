package manifest

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/samber/lo"
	kjson "sigs.k8s.io/json"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/decoding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	commitmentsVersion  = 1
	maxCommitmentsBytes = 1 << 20
)

type commitmentsFile struct {
	Version     int                        `json:"version"`
	Commitments []cloudprovider.Commitment `json:"commitments"`
}

// ReadCommitments reads a YAML or JSON file of commitments. It refuses unknown and repeated
// fields, and its error names the file and the field of each fault.
func ReadCommitments(path string) ([]cloudprovider.Commitment, error) {
	commitments, err := readCommitments(path)
	if err != nil {
		return nil, errors.Join(lo.Map(lo.Slice(split(err), 0, maxErrors), func(err error, _ int) error { return fmt.Errorf("%s: %w", path, err) })...)
	}
	return commitments, nil
}

func readCommitments(path string) ([]cloudprovider.Commitment, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, errors.New("this is a directory; commitments are in one file")
	}
	text, err := readFile(path, nil, maxCommitmentsBytes)
	if errors.Is(err, errTooLarge) {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", maxCommitmentsBytes>>20)
	} else if err != nil {
		return nil, err
	}
	documents, err := splitDocuments(path, text)
	if err != nil {
		return nil, err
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
		return nil, fmt.Errorf("the file must hold one document, with `version: %d` and a list named `commitments`", commitmentsVersion)
	}
	return decodeCommitments(values[0])
}

func decodeCommitments(text []byte) ([]cloudprovider.Commitment, error) {
	var file commitmentsFile
	goType := reflect.TypeOf(file)
	faults, err := kjson.UnmarshalStrict(text, &file)
	switch {
	// Another version's fields mean nothing to this release.
	case file.Version != commitmentsVersion && (err == nil || file.Version != 0):
		return nil, fmt.Errorf("version: must be %d, the only one that this release reads", commitmentsVersion)
	case err != nil:
		return nil, decoding.Locate(text, goType, err)
	case len(faults) > 0:
		return nil, errors.Join(lo.Map(faults, func(fault error, _ int) error {
			if at, ok := fault.(kjson.FieldError); ok && strings.HasPrefix(fault.Error(), "unknown") { //nolint:errorlint // Strict faults are not wrapped.
				return unknownField(goType, at.FieldPath())
			}
			return fault
		})...)
	case file.Commitments == nil:
		return nil, errors.New("commitments: Required value: write [] for none")
	}
	return file.Commitments, model.ValidateCommitments(file.Commitments)
}
