package userdata

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/samber/lo"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

var (
	wholeBlock = regexp.MustCompile(`(?is)^\s*<powershell>(.*)</powershell>\s*$`)
	blockTag   = regexp.MustCompile(`(?i)</?powershell>`)
	// PowerShell takes typographic quotes for plain ones.
	singleQuote = regexp.MustCompile("['\u2018\u2019\u201A\u201B]")
)

func windows(spec *awsv1.EC2NodeClassSpec, cluster Cluster, node Node) (string, error) {
	kubelet := kubeletOf(spec, cluster, node)
	arguments, err := kubeletArguments(kubelet, node)
	if err != nil {
		return "", err
	}
	call := `& "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1"`
	for _, option := range [][2]string{
		{"-EKSClusterName", cluster.Name},
		{"-APIServerEndpoint", cluster.Endpoint},
		{"-Base64ClusterCA", cluster.CABundle},
		{"-DNSClusterIP", lo.FirstOrEmpty(kubelet.ClusterDNS)},
		{"-KubeletExtraArgs", arguments},
	} {
		if option[1] != "" {
			call += " " + option[0] + " '" + singleQuote.ReplaceAllString(option[1], "$0$0") + "'"
		}
	}
	// The launch agent finds the block's end before PowerShell sees any quote.
	if blockTag.MatchString(call) {
		return "", errors.New("a setting of the cluster or the kubelet holds a <powershell> tag")
	}
	own := wholeBlock.ReplaceAllString(plain(spec.UserData), "$1")
	if blockTag.MatchString(own) {
		return "", fmt.Errorf("%w: it must be a bare script, or one <powershell> block with nothing around it", ErrMalformed)
	}
	// The blank line ends a statement that the user's last line continues.
	return "<powershell>\n" + own + "\n\n" + call + "\n</powershell>\n", nil
}
