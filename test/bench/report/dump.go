package main

import (
	"bufio"
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/template"

	"github.com/samber/lo"
	"sigs.k8s.io/yaml"
)

//go:embed objects.tmpl
var objects string

// writeDump writes what `kubectl get nodes,pods,pdb -A -o FORMAT` would.
func writeDump(path, format string, c *cluster) error {
	head, between, tail := "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n        ", ",\n        ", "\n    ],\n    \"kind\": \"List\",\n    \"metadata\": {\n        \"resourceVersion\": \"\"\n    }\n}\n"
	if format == "yaml" {
		head, between, tail = "apiVersion: v1\nitems:\n- ", "\n- ", "\nkind: List\nmetadata:\n  resourceVersion: \"\"\n"
	} else if format != "json" {
		return errors.New("-format must be json or yaml")
	}
	templates := template.Must(template.New("").Parse(objects))
	render := func(name string, values map[string]string) string {
		var text, indented bytes.Buffer
		lo.Must0(templates.ExecuteTemplate(&text, name, values))
		compact := lo.Must(yaml.YAMLToJSON(text.Bytes()))
		if format == "yaml" {
			return strings.ReplaceAll(strings.TrimSpace(string(lo.Must(yaml.JSONToYAML(compact)))), "\n", "\n  ")
		}
		lo.Must0(json.Indent(&indented, compact, "        ", "    "))
		return indented.String()
	}

	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, before := bufio.NewWriterSize(file, 1<<20), head
	write := func(item string) { _, _ = out.WriteString(before + item); before = between }
	for _, n := range c.nodes {
		write(render("node", map[string]string{
			"Name": n.name, "Group": n.group, "Type": n.typ, "Zone": n.zone, "CPU": fmt.Sprint(n.cpu), "Memory": fmt.Sprint(n.memory),
		}))
	}
	pods, flag := map[*app]string{}, func(set bool) string { return lo.Ternary(set, "yes", "") }
	for _, a := range c.apps {
		values := map[string]string{
			"Namespace": a.namespace, "Name": a.name, "CPU": fmt.Sprint(a.cpu), "Memory": fmt.Sprint(a.memory), "Allowed": lo.Ternary(a.blocked, "0", "4"),
			"Daemon": flag(a.daemon), "OverZones": flag(a.overZones), "Apart": flag(a.apart), "Annotated": flag(a.annotated),
		}
		if pods[a] = render("pod", values); !a.daemon && (a.guarded || a.blocked) {
			write(render("pdb", values))
		}
	}
	for i, n := range c.nodes {
		for k, a := range n.pods {
			write(strings.NewReplacer("SERIAL", fmt.Sprintf("%04dx%02d", i, k), "HOST", n.name).Replace(pods[a]))
		}
	}
	_, _ = out.WriteString(tail)
	return errors.Join(out.Flush(), file.Close())
}
