package cloudprovider

import "errors"

// ErrNotFound reports that an instance does not exist, or has finished terminating.
var ErrNotFound = errors.New("instance not found")

// InsufficientCapacityError reports that none of a launch's choices could be had. The NodeClaim
// is given up and its pods are planned again, so the provider should first mark the
// offerings as unavailable in its catalogue.
type InsufficientCapacityError struct{ Err error }

func (e *InsufficientCapacityError) Error() string { return "insufficient capacity: " + e.Err.Error() }
func (e *InsufficientCapacityError) Unwrap() error { return e.Err }

// ClassNotReadyError reports that the node class cannot launch anything now. The NodeClaim is given up.
type ClassNotReadyError struct{ Err error }

func (e *ClassNotReadyError) Error() string { return "node class is not ready: " + e.Err.Error() }
func (e *ClassNotReadyError) Unwrap() error { return e.Err }

// LaunchError is a launch failure that is retried. Reason is shown on the NodeClaim's Launched condition.
type LaunchError struct {
	Reason string
	Err    error
}

func (e *LaunchError) Error() string { return e.Err.Error() }
func (e *LaunchError) Unwrap() error { return e.Err }
