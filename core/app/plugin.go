package app

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// exampleCommand finds the program's name where an example runs it.
var exampleCommand = regexp.MustCompile(`(?m)(^\s*|[|;&] )dovetail `)

// invokedAs gives root the arguments in argv, and makes it a kubectl plugin if it was run under
// one of the names that kubectl looks for.
func invokedAs(root *cobra.Command, argv []string) *cobra.Command {
	program, args := filepath.Base(argv[0]), argv[1:]
	if strings.HasPrefix(program, "kubectl_complete-") {
		args = slices.Concat([]string{cobra.ShellCompRequestCmd}, args)
	}
	root.SetArgs(args)
	if !strings.HasPrefix(program, "kubectl") {
		return root
	}
	// A bare `kubectl dovetail` asks for help, and must not start a controller with the user's rights.
	root.RunE, root.Long = nil, ""
	root.ResetFlags()
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl dovetail"}
	root.CompletionOptions.DisableDefaultCmd = true
	prefixExamples(root)
	return root
}

func prefixExamples(command *cobra.Command) {
	command.Example = exampleCommand.ReplaceAllString(command.Example, "${1}kubectl dovetail ")
	for _, child := range command.Commands() {
		prefixExamples(child)
	}
}
