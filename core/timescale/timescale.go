// Package timescale lets a test shorten the waits that no flag sets, so that an hour of a
// cluster's life passes in minutes. It is for tests only: a real node cannot meet the shortened
// deadlines, and would be deleted.
//
// The controller and its provider each call [FromEnv] as they start, and pass their waits
// through [Scale.Apply].
package timescale

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

// Variable is the environment variable that holds the scale.
const Variable = "DOVETAIL_TEST_TIME_SCALE"

const (
	// maxScale leaves a minute's deadline one second, which is the precision of Kubernetes' timestamps.
	maxScale = 60
	// maxShortScale is the most by which a wait of under a minute is divided. Such a wait covers
	// a watch or a call to the API server, which is no faster in a test.
	maxShortScale = 3
)

// Scale is how many times faster deadlines pass. Zero and one are real time.
type Scale int

// FromEnv returns the scale that [Variable] sets, or zero if it is unset.
func FromEnv() (Scale, error) {
	text := os.Getenv(Variable)
	if text == "" {
		return 0, nil
	}
	scale, err := strconv.Atoi(text)
	if err != nil || scale < 1 || scale > maxScale {
		return 0, fmt.Errorf("%s is %q; it must be a whole number from 1 to %d", Variable, text, maxScale)
	}
	return Scale(scale), nil
}

// Apply shortens a wait:
//
//	wait / scale           if it is a minute or more
//	wait / min(scale, 3)   otherwise
//
// So at a scale of 20, 15 minutes become 45 seconds, and 15 seconds become 5.
func (s Scale) Apply(wait time.Duration) time.Duration {
	if wait < time.Minute {
		s = min(s, maxShortScale)
	}
	return wait / time.Duration(max(s, 1))
}
