package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

// envHead unsets every AWS variable, since a profile, a token or one service's endpoint would each
// lead past the simulator. AWS_PROFILE is named because zsh refuses an unset with no names.
const envHead = `# Points this shell at the local cluster and its simulated account, and away from your own.
unset AWS_PROFILE $(env | sed -n 's/^\(AWS_[A-Za-z0-9_]*\)=.*/\1/p')
`

// writeEnv writes envFile, for sh, bash and zsh to source. The account's variables are given as NAME=value.
func writeEnv(dir string, account []string) error {
	root, err := local.Root()
	if err != nil {
		return err
	}
	tools, err := local.ToolsDir()
	if err != nil {
		return err
	}
	cluster := []string{"KUBECONFIG=" + filepath.Join(dir, kubeconfigFile), "CLUSTER_NAME=" + local.ClusterName, "INTERRUPTION_QUEUE=" + awssim.QueueName}

	var script strings.Builder
	script.WriteString(envHead)
	for _, variable := range slices.Concat(account, cluster) {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&script, "export %s=%s\n", name, shellquote.Join(value))
	}
	fmt.Fprintf(&script, "export PATH=%s:%s:\"$PATH\"\n", shellquote.Join(filepath.Join(root, "bin")), shellquote.Join(tools))
	return os.WriteFile(filepath.Join(dir, envFile), []byte(script.String()), 0o600)
}
