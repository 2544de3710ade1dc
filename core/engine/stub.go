// Package engine plans without a cluster.
package engine

import (
	"context"
	"errors"
)

func Provision(ctx context.Context, in Input) (*Plan, error) { return nil, errors.New("not written yet") }
func Explain(ctx context.Context, in Input, namespace, name string) (*Explanation, error) { return nil, errors.New("not written yet") }
