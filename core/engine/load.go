package engine

import (
	"fmt"

	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// Question is an input in the form that Dovetail's own commands have. Other programs cannot make
// one: they call the functions that take an [Input].
type Question struct{ in view.Input }

// Ask is the one way into the engine, for the commands and for those functions.
func Ask(in view.Input) Question { return Question{in} }

// world is a loaded input.
type world struct {
	*view.World
	in view.Input
}

func load(in view.Input) (*world, error) {
	w, err := view.Load(in)
	return &world{w, in}, err
}

func (w *world) warn(format string, args ...any) {
	w.Warnings = append(w.Warnings, fmt.Sprintf(format, args...))
}
