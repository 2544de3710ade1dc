// Package english writes numbers and lists for people, the same way in every message and page.
// The package is pure.
package english

import (
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var printer = message.NewPrinter(language.English)

// Sprintf is that of package fmt, but separates thousands.
func Sprintf(format string, args ...any) string { return printer.Sprintf(format, args...) }

// Sprint is that of package fmt, but separates thousands.
func Sprint(args ...any) string { return printer.Sprint(args...) }

// Count writes a number with its noun, such as "1 node" or "1,200 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Sprintf("%d %s", n, noun)
}

// List writes the names up to the limit, and counts the rest: "a, b and 3 more".
func List(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}
