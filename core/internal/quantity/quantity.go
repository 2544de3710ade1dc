// Package quantity guards Kubernetes' quantity parser against input that would stall it.
package quantity

import (
	"bytes"
	"fmt"
	"regexp"
)

// The parser rounds 1e-999999999 by working out a number of that many digits.
var minute = regexp.MustCompile(`"([^"]+)"\s*:\s*"?\s*([+-]?[0-9.]+[eE]-[0-9]{4,})\s*["\s,}]`)

// Check returns an error if a field of the JSON text is a number too small to be parsed in good time.
func Check(text []byte) error {
	if !hasLongExponent(text) {
		return nil
	}
	if found := minute.FindSubmatch(text); found != nil {
		return fmt.Errorf("%s: Invalid value: %q: the exponent must be above -1000", found[1], found[2])
	}
	return nil
}

// hasLongExponent spares nearly all texts the regular expression, which is far slower.
func hasLongExponent(text []byte) bool {
	for {
		i := bytes.IndexByte(text, '-')
		if i < 0 || i+5 > len(text) {
			return false
		}
		if i > 1 && text[i-1]|0x20 == 'e' && bytes.IndexByte([]byte("0123456789."), text[i-2]) >= 0 && len(bytes.Trim(text[i+1:i+5], "0123456789")) == 0 {
			return true
		}
		text = text[i+1:]
	}
}
