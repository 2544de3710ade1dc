package plantest

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// root is the top of the repository, from a package in core/internal.
const root = "../../.."

// RealCatalog returns EC2's catalogue. Core knows no cloud, so `make bench` saves it in a file.
func RealCatalog(b *testing.B) *cloudprovider.Catalog {
	b.Helper()
	text, err := os.ReadFile(filepath.Join(root, ".local", "catalog.json"))
	if err != nil {
		b.Skip("run make bench first")
	}
	catalog := &cloudprovider.Catalog{}
	lo.Must0(json.Unmarshal(text, catalog))
	return catalog
}

// Scenario returns the objects of one in test/bench/scenarios.
func Scenario(name string) (list metav1.List) {
	file := lo.Must(os.Open(filepath.Join(root, "test", "bench", "scenarios", name+".json.gz")))
	defer file.Close()
	lo.Must0(json.NewDecoder(lo.Must(gzip.NewReader(file))).Decode(&list))
	return list
}
