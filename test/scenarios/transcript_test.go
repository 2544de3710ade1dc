package scenarios

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

var (
	rewrite = flag.Bool("rewrite", false, "write testdata/expected instead of comparing with it")
	saveTo  = flag.String("save", "", "`directory` in which to save each scenario's input and whole output")

	binary = lo.Must(filepath.Abs(cmp.Or(os.Getenv("DOVETAIL_BINARY"), "../../bin/dovetail")))
)

// Output longer than this many bytes is abridged. It is about two screens.
const maxOutput = 6000

// transcript is what the commands of one scenario have printed.
type transcript struct {
	name, dir       string
	whole, abridged strings.Builder
}

// newTranscript makes a directory with the files, in which the commands run.
func newTranscript(name string, files map[string][]byte) *transcript {
	t := &transcript{name: name, dir: GinkgoT().TempDir()}
	if *saveTo != "" {
		t.dir = filepath.Join(*saveTo, name)
		Expect(os.MkdirAll(t.dir, 0o750)).To(Succeed())
	}
	for file, text := range files {
		Expect(os.WriteFile(filepath.Join(t.dir, file), text, 0o600)).To(Succeed())
	}
	return t
}

// run records a command, and returns its standard output.
func (t *transcript) run(ctx context.Context, format string, values ...any) string {
	GinkgoHelper()
	args := strings.Fields(fmt.Sprintf(format, values...))
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, args...)
	// An empty environment keeps the developer's kubeconfig and credentials out of reach.
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = t.dir, []string{"TZ=UTC", "AWS_EC2_METADATA_DISABLED=true"}, &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		Expect(err).NotTo(HaveOccurred())
	}
	status := cmd.ProcessState.ExitCode()
	Expect(status).To(BeElementOf(0, 2), "dovetail %s: %s", args, &stderr)
	Expect(stderr.String()).NotTo(ContainSubstring("goroutine "), "a panic also exits with 2")

	head := "$ dovetail " + strings.Join(args, " ") + "\n" + progressLine.ReplaceAllString(stderr.String(), "")
	tail := "\n"
	if status != 0 {
		tail = fmt.Sprintf("[exit status %d]\n\n", status)
	}
	t.whole.WriteString(head + stdout.String() + tail)
	t.abridged.WriteString(head + abridge(stdout.String()) + tail)
	return stdout.String()
}

// check compares the transcript with its file, or rewrites the file.
func (t *transcript) check() {
	GinkgoHelper()
	if *saveTo != "" {
		Expect(os.WriteFile(filepath.Join(t.dir, "output.txt"), []byte(t.whole.String()), 0o600)).To(Succeed())
	}
	path := filepath.Join("testdata", "expected", t.name+".txt")
	if *rewrite {
		Expect(os.WriteFile(path, []byte(t.abridged.String()), 0o600)).To(Succeed())
	}
	expected, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred(), "a new scenario needs `make scenarios REWRITE=true`")
	if string(expected) != t.abridged.String() {
		diff := exec.CommandContext(GinkgoT().Context(), "diff", "-U1", "-F", `^\$ dovetail`, path, "-")
		diff.Stdin = strings.NewReader(t.abridged.String())
		changes, _ := diff.CombinedOutput()
		Fail(fmt.Sprintf("The output has changed. If that is meant, run `make scenarios REWRITE=true`.\n%s", changes))
	}
}

var (
	// How much progress is shown depends on the machine's speed.
	progressLine = regexp.MustCompile(`(?m)^ *\d+s  .*\n`)
	nestedLine   = regexp.MustCompile(`\n {5,}|\n {4}([\]}])`)
	nodeLabels   = regexp.MustCompile(`"labels": \{[^}]*\}`)
	listItem     = regexp.MustCompile(`(?m)^    .*\n`)
)

// abridge shortens output so that any change to it still shows. JSON gets a line for each item of
// its lists, with a digest for a node's labels. What is still too long gives way to a digest, but
// for JSON's top-level fields and a text's first and last lines, which have the totals.
func abridge(output string) string {
	isJSON := strings.HasPrefix(output, "{")
	short := output
	if isJSON {
		short = nodeLabels.ReplaceAllStringFunc(nestedLine.ReplaceAllString(output, "$1"), func(labels string) string {
			return `"labels": ` + digest(labels)
		})
	}
	if len(short) <= maxOutput {
		return short
	}
	lines := strings.SplitAfter(short, "\n")
	note := fmt.Sprintf("[abridged from %d lines, %s]\n", len(lines)-1, digest(output))
	if isJSON {
		return listItem.ReplaceAllString(short, "") + note
	}
	ends := min(12, len(lines)/2)
	return strings.Join(lines[:ends], "") + note + strings.Join(lines[len(lines)-ends:], "")
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("sha256:%x", sum[:6])
}
