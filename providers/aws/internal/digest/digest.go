// Package digest fingerprints values by their JSON form.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/samber/lo"
)

// Of returns 32 hexadecimal digits that differ whenever the value's JSON does.
// The value must be one that encoding/json can write.
func Of[T any](value T) string {
	sum := sha256.Sum256(lo.Must(json.Marshal(value)))
	return hex.EncodeToString(sum[:16])
}
