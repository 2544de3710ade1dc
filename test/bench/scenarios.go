package main

import (
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// scenario is a manifest on disk.
type scenario struct{ name, path string }

// prepare returns the directory's scenarios and the generated one. It unpacks them into
// scratch beforehand, so that only the command is timed.
func prepare(dir, scratch string) ([]scenario, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var scenarios []scenario
	for _, entry := range entries {
		file, packed := strings.CutSuffix(entry.Name(), ".gz")
		extension := filepath.Ext(file)
		if extension != ".json" && extension != ".yaml" && extension != ".yml" {
			continue
		}
		s := scenario{strings.TrimSuffix(file, extension), filepath.Join(dir, file)}
		if packed {
			s.path = filepath.Join(scratch, file)
			if err := unpack(filepath.Join(dir, entry.Name()), s.path); err != nil {
				return nil, fmt.Errorf("%s: %w", entry.Name(), err)
			}
		}
		scenarios = append(scenarios, s)
	}
	distinct := scenario{"distinct-5k", filepath.Join(scratch, "generated.json")}
	return append(scenarios, distinct), os.WriteFile(distinct.path, distinctPods(5000, 1), 0o600)
}

func unpack(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(reader)
	if err != nil {
		return err
	}
	return os.WriteFile(to, text, 0o600)
}

const generalPool = `
{"apiVersion":"karpenter.k8s.aws/v1","kind":"EC2NodeClass","metadata":{"name":"default"},"spec":{"role":"node",
 "amiSelectorTerms":[{"alias":"al2023@latest"}],
 "subnetSelectorTerms":[{"tags":{"karpenter.sh/discovery":"demo"}}],
 "securityGroupSelectorTerms":[{"tags":{"karpenter.sh/discovery":"demo"}}]}},
{"apiVersion":"karpenter.sh/v1","kind":"NodePool","metadata":{"name":"default"},"spec":{"template":{"spec":{
 "nodeClassRef":{"group":"karpenter.k8s.aws","kind":"EC2NodeClass","name":"default"},
 "requirements":[
  {"key":"kubernetes.io/arch","operator":"In","values":["amd64"]},
  {"key":"karpenter.sh/capacity-type","operator":"In","values":["on-demand"]},
  {"key":"karpenter.k8s.aws/instance-category","operator":"In","values":["c","m","r"]},
  {"key":"karpenter.k8s.aws/instance-generation","operator":"Gt","values":["2"]}]}}}}`

const workloadFormat = `,
{"apiVersion":"apps/v1","kind":%[1]q,"metadata":{"name":%[2]q},"spec":{"selector":{"matchLabels":{"app":%[2]q}},` +
	`"template":{"metadata":{"labels":{"app":%[2]q}},"spec":{"containers":[{"name":"main","image":"pause",` +
	`"resources":{"requests":{"cpu":"%[3]dm","memory":"%[4]dMi"}}}]}}}}`

// distinctPods returns a scenario in which no two pods have the same requests, as under a
// vertical autoscaler: 50m to 4 CPUs, most of them small, with 1 to 8 GiB for each CPU.
func distinctPods(count int, seed uint64) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	text := []byte(`{"apiVersion":"v1","kind":"List","items":[` + generalPool)
	text = fmt.Appendf(text, workloadFormat, "DaemonSet", "agent", 330, 512)
	for seen := map[[2]int]bool{}; len(seen) < count; {
		cpu := 50 + random.IntN(1+random.IntN(3950))
		shape := [2]int{cpu, cpu + random.IntN(7*cpu)}
		if !seen[shape] {
			seen[shape] = true
			text = fmt.Appendf(text, workloadFormat, "Deployment", fmt.Sprintf("app-%d", len(seen)), shape[0], shape[1])
		}
	}
	return append(text, "\n]}\n"...)
}
