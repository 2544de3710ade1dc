package decoding

import (
	"bytes"
	"errors"
	"reflect"
	"regexp"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Kubernetes parses 1e-999999999, and compares 1e999999999, by working out a number of that many digits.
var (
	extreme    = regexp.MustCompile(`[0-9.][eE][+-]?0*[1-9][0-9]{3}|[0-9]{41}`)
	errExtreme = errors.New("may have at most 40 digits in a row, and an exponent from -999 to 999")
)

func checkQuantity(text string) error { return lo.Ternary(extreme.MatchString(text), errExtreme, nil) }

// ParseQuantity is resource.ParseQuantity, but refuses a number that would stall arithmetic.
func ParseQuantity(text string) (resource.Quantity, error) {
	if err := checkQuantity(text); err != nil {
		return resource.Quantity{}, err
	}
	return resource.ParseQuantity(text)
}

// CheckQuantities names a quantity that ParseQuantity would refuse as too long. Call it before
// decoding the text into the type. It costs little unless the text has something like one.
func CheckQuantities(text []byte, goType reflect.Type) error {
	if !mayBeExtreme(text) {
		return nil
	}
	_, faults := DropUnfit(text, goType)
	fault, _ := lo.Find(faults, func(fault error) bool { return errors.Is(fault, errExtreme) })
	return fault
}

// mayBeExtreme passes over the digests and UIDs that have an "e" among their digits.
func mayBeExtreme(text []byte) bool {
	const digits = "0123456789"
	run := 0
	for i, c := range text {
		if c-'0' <= 9 {
			run++
			continue
		}
		if run > 40 {
			return true
		}
		if run > 3 && c != '-' && c|0x20-'a' > 25 {
			before := bytes.TrimRight(text[:i-run], "+-")
			if lo.LastOrEmpty(before)|0x20 == 'e' {
				start := lo.LastOrEmpty(bytes.TrimRight(before[:len(before)-1], digits+".+"))
				if start|0x20-'a' > 25 {
					return true
				}
			}
		}
		run = 0
	}
	return false
}
