// Package plantest builds small clusters from fragments of YAML, and plans for them. It is for tests,
// which import it with a dot:
//
//	plan := Given(AnyPool()).And(Pods("web", 3, "cpu: 1", Spreads(Spreading(ZoneKey, "web", "")))).Plan()
package plantest
