package model

import (
	"time"
)

// NominatedUntil serves Cluster.Shielded.
func (s *State) NominatedUntil(claim string) time.Time { return s.nominations.rows[claim] }
