package disruption

import "context"

// Plan decides which nodes to remove or replace. Equal inputs give equal results, and the
// only error is the context's.
func Plan(ctx context.Context, _ Input) (*Result, error) { return &Result{}, ctx.Err() }

// Recheck says, for each of the moves, why it may not start on a fresher snapshot, or nil if
// it may. Each is judged as if those before it that pass had started.
func Recheck(ctx context.Context, _ Input, moves []*Move) ([]*Stay, error) {
	stays := make([]*Stay, len(moves))
	for i := range stays {
		stays[i] = &Stay{Code: NotWeighed}
	}
	return stays, ctx.Err()
}

// Confirm says why the move of that ID among in.Underway may not delete its old nodes, or nil
// if it may. Call it once they are tainted and the replacements are initialized.
func Confirm(ctx context.Context, _ Input, _ string) (*Stay, error) {
	return &Stay{Code: NotWeighed}, ctx.Err()
}
