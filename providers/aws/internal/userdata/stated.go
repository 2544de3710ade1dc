package userdata

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/amount"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/family"
)

// sizing holds the kubelet's settings that decide a node's allocatable resources.
type sizing struct {
	KubeReserved   awsv1.Reservations `json:"kubeReserved"   toml:"kube-reserved"`
	SystemReserved awsv1.Reservations `json:"systemReserved" toml:"system-reserved"`
	EvictionHard   awsv1.Thresholds   `json:"evictionHard"   toml:"eviction-hard"`
	MaxPods        *int32             `json:"maxPods"        toml:"max-pods"`
}

// Kubelet returns the settings that the class's kubelets run with: spec.kubelet, and the reservations
// and eviction thresholds that spec.userData states in plain text. What a script works out is not seen.
// A pod limit in user data counts only where Dovetail does not write its own over it.
func Kubelet(spec *awsv1.EC2NodeClassSpec) awsv1.KubeletConfiguration {
	kubelet, text := lo.FromPtr(spec.Kubelet), plain(spec.UserData)
	if text == "" {
		return kubelet
	}
	own := sizing{kubelet.KubeReserved, kubelet.SystemReserved, kubelet.EvictionHard, kubelet.MaxPods}
	var final sizing
	switch family.Of(spec).Name {
	case awsv1.AMIFamilyBottlerocket:
		final = inTOML(text).replacedBy(own)
		final.MaxPods = own.MaxPods
	case awsv1.AMIFamilyAL2023:
		// A kubelet's flags win over its configuration file.
		config, flags := inNodeConfigs(text)
		config.MaxPods = nil
		final = config.mergedWith(own).replacedBy(flags)
	case awsv1.AMIFamilyCustom:
		config, _ := inNodeConfigs(text)
		final = inTOML(text).mergedWith(config).replacedBy(inFlags(text)).mergedWith(own)
	default:
		final = inFlags(text).replacedBy(own)
		final.MaxPods = own.MaxPods
	}
	kubelet.KubeReserved, kubelet.SystemReserved, kubelet.EvictionHard, kubelet.MaxPods = final.KubeReserved, final.SystemReserved, final.EvictionHard, final.MaxPods
	return kubelet
}

// replacedBy takes each setting whole from the later, if that has it.
func (s sizing) replacedBy(later sizing) sizing {
	return sizing{
		lo.CoalesceMapOrEmpty(later.KubeReserved, s.KubeReserved), lo.CoalesceMapOrEmpty(later.SystemReserved, s.SystemReserved),
		lo.CoalesceMapOrEmpty(later.EvictionHard, s.EvictionHard), cmp.Or(later.MaxPods, s.MaxPods),
	}
}

// mergedWith takes each resource or signal from the later, if that has it.
func (s sizing) mergedWith(later sizing) sizing {
	return sizing{
		lo.Assign(s.KubeReserved, later.KubeReserved), lo.Assign(s.SystemReserved, later.SystemReserved),
		lo.Assign(s.EvictionHard, later.EvictionHard), cmp.Or(later.MaxPods, s.MaxPods),
	}
}

// literal leaves out what is not a plain amount, such as a shell variable.
func (s sizing) literal() sizing {
	return sizing{amounts(s.KubeReserved), amounts(s.SystemReserved), amounts(s.EvictionHard), lo.Ternary(lo.FromPtr(s.MaxPods) > 0, s.MaxPods, nil)}
}

func amounts[M ~map[string]V, V ~string](values M) M {
	return lo.PickBy(values, func(name string, value V) bool {
		if strings.HasSuffix(string(value), "%") && strings.Contains(name, ".") {
			_, err := amount.Percent(string(value))
			return err == nil
		}
		_, err := amount.Parse(string(value))
		return err == nil
	})
}

func inTOML(text string) sizing {
	var document struct{ Settings struct{ Kubernetes sizing } }
	if toml.Unmarshal([]byte(text), &document) != nil {
		return sizing{}
	}
	return document.Settings.Kubernetes.literal()
}

func inNodeConfigs(text string) (config, flags sizing) {
	parts, _ := userParts(text, nodeConfigType)
	for _, p := range parts {
		var document struct {
			Spec struct {
				Kubelet struct {
					Config sizing
					Flags  []string
				}
			}
		}
		if strings.HasPrefix(p.Header.Get("Content-Type"), nodeConfigType) && yaml.Unmarshal([]byte(p.Body), &document) == nil {
			kubelet := document.Spec.Kubelet
			config, flags = config.mergedWith(kubelet.Config.literal()), flags.replacedBy(inFlags(strings.Join(kubelet.Flags, " ")))
		}
	}
	return config, flags
}

var (
	comment    = regexp.MustCompile(`(?m)^\s*#.*$`)
	sizingFlag = regexp.MustCompile(`--(kube-reserved|system-reserved|eviction-hard|max-pods)[= ]+[\\"']*([^\s\\"']+)`)
)

func inFlags(text string) (s sizing) {
	for _, flag := range sizingFlag.FindAllStringSubmatch(comment.ReplaceAllString(text, ""), -1) {
		switch name, value := flag[1], flag[2]; name {
		case "kube-reserved":
			s.KubeReserved = readPairs[awsv1.Reservations](value, "=")
		case "system-reserved":
			s.SystemReserved = readPairs[awsv1.Reservations](value, "=")
		case "eviction-hard":
			s.EvictionHard = readPairs[awsv1.Thresholds](value, "<")
		default:
			n, _ := strconv.ParseInt(value, 10, 32)
			s.MaxPods = new(int32(n))
		}
	}
	return s.literal()
}

func readPairs[M ~map[string]V, V ~string](text, separator string) M {
	values := M{}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(pair, separator)
		values[key] = V(value)
	}
	return values
}
