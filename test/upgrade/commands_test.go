package upgrade_test

import (
	"context"
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

// plan is a part of what `dovetail plan -o json` prints.
type plan struct {
	// Nodes are to be launched, and Existing take pending pods.
	Nodes    []struct{ NodePool string }
	Existing []struct{ Name string }
}

// report is the part of `dovetail report -o json` that describes the cluster as it is.
type report struct {
	CurrentNodes, Pods int
	CurrentCost        float64
}

// historyEntry is one move, with every field that `dovetail history -o json` prints.
type historyEntry map[string]any

type historyPage struct{ Moves []historyEntry }

// parse takes the results of a command that prints JSON.
func parse[Page any](printed string, err error) Page {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	var page Page
	Expect(json.Unmarshal([]byte(printed), &page)).To(Succeed())
	return page
}

// history asks today's binary.
func history(ctx context.Context) []historyEntry {
	GinkgoHelper()
	return parse[historyPage](cluster.Dovetail(ctx, "history", "-o", "json")).Moves
}

// historyOf asks the release's binary.
func historyOf(ctx context.Context, release local.Checkout) []historyEntry {
	GinkgoHelper()
	return parse[historyPage](cluster.DovetailOf(ctx, release, "history", "-o", "json")).Moves
}

// removalIn matches the entry of a move that removed a node of the app's pool.
func removalIn(a app) OmegaMatcher {
	return And(HaveKeyWithValue("outcome", "Removed"), HaveKeyWithValue("old", ContainElement(HaveKeyWithValue("nodePool", a.name))))
}
