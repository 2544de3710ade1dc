package awssim

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// throttled spends from the default token buckets that AWS documents for EC2.
func (s *Simulator) throttled(action string, p params) bool {
	take := func(bucket string, burst int, refill rate.Limit, tokens int) bool {
		if s.buckets[bucket] == nil {
			s.buckets[bucket] = rate.NewLimiter(refill, burst)
		}
		return s.buckets[bucket].AllowN(time.Now(), tokens)
	}
	unbounded := p.get("Filter.1.Name") == "" && p.get("MaxResults") == ""
	switch {
	case unbounded && slices.Contains([]string{"DescribeInstances", "DescribeInstanceStatus", "DescribeSecurityGroups"}, action):
		return !take(action+" unbounded", 50, 10, 1)
	case strings.HasPrefix(action, "Describe"):
		return !take(action, 100, 20, 1)
	case action == "CreateTags":
		return !take(action, 100, 10, 1)
	case action == "TerminateInstances":
		return !take(action, 100, 5, 1) || !take("terminated instances", 1000, 20, min(len(p.strings("InstanceId")), maxIDs))
	case action == "RunInstances":
		return !take(action, 5, 2, 1)
	}
	return !take(action, 50, 5, 1)
}
