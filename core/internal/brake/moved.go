// Package brake has moved into model.
package brake

import "github.com/dovetail-autoscaler/dovetail/core/internal/model"

// Namespace is model.PauseNamespace.
const Namespace = model.PauseNamespace

// Pauses is model.Pauses.
type Pauses = model.Pauses

// Of is model.PausesOf.
var Of = model.PausesOf
