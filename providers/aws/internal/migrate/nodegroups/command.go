package nodegroups

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/core/manifest"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/ec2data"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/admission"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/cmdio"
)

// conversion is the command's answer, and its JSON form.
type conversion struct {
	Objects []manifest.Object `json:"objects"`
	Groups  []*group          `json:"groups"`
	Notes   []string          `json:"notes,omitempty"`
	Steps   []cmdio.Step      `json:"steps,omitempty"`
}

// Command returns `migrate nodegroups`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nodegroups -f PATH",
		Short: "Turn Cluster Autoscaler's node groups into NodePools and classes",
		Long: `Turn node groups into NodePools and classes with the same labels, taints, types and limits.
It reads eksctl's ClusterConfig, and the JSON that these print:

  aws eks describe-nodegroup
  aws autoscaling describe-auto-scaling-groups
  aws ec2 describe-launch-template-versions

Manifests go to standard output. Standard error names what was not carried over, what to
widen to save money, and the steps of the cut-over. Nothing is contacted or changed.

The exit status is 2 if a group could not be converted, 1 on an error, and 0 otherwise.`,
		Example: `  dovetail migrate nodegroups -f cluster.yaml > pools.yaml
  dovetail migrate nodegroups -f groups.json -f launch-templates.json > pools.yaml`,
		Args: cmdio.NoArguments,
	}
	paths := cmdio.Flag(cmd)
	role := cmd.Flags().String("role", "", "`name` of the node role for every class, instead of each group's own")
	cluster := cmd.Flags().String("cluster", "", "`name` of the cluster whose groups to convert, if the input has several")
	output := cmd.Flags().StringP("output", "o", "yaml", "format: yaml, or json for the objects and the report together")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *output != "yaml" && *output != "json" {
			return errors.New("--output must be yaml or json")
		}
		if len(*paths) == 0 {
			return errors.New("give an eksctl file, or the AWS CLI's output, with -f")
		}
		entries, err := cmdio.Read(cmd.Context(), *paths, cmd.InOrStdin())
		if err != nil {
			return err
		}
		c, err := convert(cmd.Context(), entries, *cluster, nameOf(*role))
		if err != nil {
			return err
		}
		if *output == "json" {
			err = cmdio.WriteJSON(cmd.OutOrStdout(), c)
		} else {
			err = writeYAML(cmd.OutOrStdout(), c.Objects...)
			cmd.PrintErr(c.report())
		}
		if err == nil && len(c.Objects) < 2*len(c.Groups) {
			return app.ErrFindings
		}
		return err
	}
	return cmd
}

func convert(ctx context.Context, entries []manifest.Entry, cluster, role string) (*conversion, error) {
	groups, notes, err := readGroups(entries, cluster)
	if err != nil {
		return nil, err
	}
	if len(groups) == 0 {
		return nil, fmt.Errorf("found no node groups%s: give eksctl's ClusterConfig, or what `aws eks describe-nodegroup` or `aws autoscaling describe-auto-scaling-groups` prints",
			lo.Ternary(cluster == "", "", " of cluster "+cluster))
	}
	if clusters := lo.Compact(lo.Uniq(lo.Map(groups, func(g *group, _ int) string { return g.Cluster }))); len(clusters) > 1 {
		return nil, fmt.Errorf("the input has groups of the clusters %s; choose one with --cluster", strings.Join(clusters, ", "))
	}
	c := &conversion{Objects: []manifest.Object{}, Groups: groups, Notes: notes}
	var objects []manifest.Object
	var made []*group
	taken := map[string]bool{}
	for _, g := range groups {
		if len(g.Errors) == 0 {
			name := poolName(g.Name, taken)
			objects, made = append(objects, g.nodeClass(name, role), g.nodePool(name)), append(made, g)
		}
	}

	// Users' labels, taints and sizes are judged by the CRDs, so that all that is printed can be applied.
	verdicts, err := admission.Check(ctx, objects)
	if err != nil {
		return nil, err
	}
	for i, faults := range verdicts {
		if g := made[i/2]; len(g.Errors) == 0 {
			for _, fault := range faults {
				g.fail("its %s would be invalid: %v", objects[i].GetObjectKind().GroupVersionKind().Kind, fault)
			}
		}
	}
	for i, g := range made {
		g.NotCarried, g.Assumed = lo.Uniq(g.NotCarried), lo.Uniq(g.Assumed)
		if len(g.Errors) == 0 {
			g.Pool, c.Objects = objects[2*i].GetName(), append(c.Objects, objects[2*i:2*i+2]...)
			g.suggest()
		}
	}
	made = slices.DeleteFunc(made, func(g *group) bool { return g.Pool == "" })
	if len(made) > 0 {
		c.Steps = cutOver(made)
	}
	return c, nil
}

func writeYAML(out io.Writer, objects ...manifest.Object) error {
	for _, object := range objects {
		text, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "---\n%s", text); err != nil {
			return err
		}
	}
	return nil
}

func (c *conversion) report() string {
	var out strings.Builder
	list := func(heading string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(&out, "  %s\n", heading)
		}
		for _, item := range items {
			fmt.Fprintf(&out, "    - %s\n", cmdio.OneLine(item))
		}
	}
	for _, note := range c.Notes {
		fmt.Fprintf(&out, "warning: %s\n", cmdio.OneLine(note))
	}
	for _, g := range c.Groups {
		fmt.Fprintf(&out, "\n%s: group %s %s\n", g.File, cmdio.OneLine(g.Name), lo.Ternary(g.Pool == "", "is NOT CONVERTED", "becomes pool and class "+g.Pool))
		list("Errors", g.Errors)
		list("Not carried over", g.NotCarried)
		list("Assumed", lo.Ternary(g.Pool == "", nil, g.Assumed))
		list("To save money, once it runs", g.Savings)
	}
	if len(c.Steps) > 0 {
		table := ec2data.Embedded()
		fmt.Fprintf(&out, "\nPrices are on-demand list prices in %s on %s.\n\nCut-over, with the output saved as pools.yaml\n", table.Region, table.Date)
	}
	cmdio.WriteSteps(&out, c.Steps)
	return out.String()
}
