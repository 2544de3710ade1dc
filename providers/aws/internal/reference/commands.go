package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func commandsPage(program *cobra.Command) *page {
	program.InitDefaultCompletionCmd()
	p := newPage("Commands", "With no command, `dovetail` runs [the controller](../controller.md), which has [flags of its own](flags.md).")
	commands := descendants(program)
	p.table([]string{"Command", "Purpose"}, lo.Map(commands, func(c *cobra.Command, _ int) []string {
		return []string{fmt.Sprintf("[%s](#%s)", code(c.CommandPath()), strings.ReplaceAll(c.CommandPath(), " ", "-")), prose(c.Short)}
	}))
	for _, c := range commands {
		p.paragraph("## " + c.CommandPath())
		p.block("text", c.UseLine()+"\n\n"+strings.TrimSpace(cmp.Or(c.Long, c.Short)))
		p.block("sh", strings.ReplaceAll("\n"+c.Example, "\n  ", "\n"))
		var rows [][]string
		for _, f := range append(visible(c.LocalFlags()), visible(c.InheritedFlags())...) {
			value, _ := pflag.UnquoteUsage(f)
			name := strings.TrimSpace(lo.Ternary(f.Shorthand == "", "", "-"+f.Shorthand+", ") + "--" + f.Name + " " + value)
			rows = append(rows, []string{code(name), defaultOf(f), usageOf(f)})
		}
		p.table([]string{"Flag", "Default", "Meaning"}, rows)
	}
	return p
}

func descendants(parent *cobra.Command) []*cobra.Command {
	return lo.FlatMap(parent.Commands(), func(c *cobra.Command, _ int) []*cobra.Command {
		switch {
		case !c.IsAvailableCommand():
			return nil
		case c.Name() == "completion":
			return []*cobra.Command{c}
		}
		return append([]*cobra.Command{c}, descendants(c)...)
	})
}

func flagsPage(program *cobra.Command, addProviderFlags func(*pflag.FlagSet)) *page {
	p := newPage("The controller's flags", "A flag wins over its environment variable, and an empty variable counts as unset. A bad value stops start-up.")
	providers := pflag.NewFlagSet("provider", pflag.ContinueOnError)
	addProviderFlags(providers)
	aws, core := lo.FilterReject(visible(program.Flags()), func(f *pflag.Flag, _ int) bool { return providers.Lookup(f.Name) != nil })
	for _, section := range []lo.Entry[string, []*pflag.Flag]{{Key: "Every provider", Value: core}, {Key: "AWS", Value: aws}} {
		p.paragraph("## " + section.Key)
		p.table([]string{"Flag", "Variable", "Default", "Meaning"}, lo.Map(section.Value, func(f *pflag.Flag, _ int) []string {
			return []string{code("--" + f.Name), code(strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))), defaultOf(f), usageOf(f)}
		}))
	}
	return p
}

func visible(flags *pflag.FlagSet) []*pflag.Flag {
	var all []*pflag.Flag
	flags.VisitAll(func(f *pflag.Flag) {
		if !f.Hidden && f.Name != "help" && f.Name != "version" {
			all = append(all, f)
		}
	})
	return all
}

func defaultOf(f *pflag.Flag) string { return code(strings.Trim(f.DefValue, "[]")) }

func usageOf(f *pflag.Flag) string {
	_, usage := pflag.UnquoteUsage(f)
	return prose(usage)
}
