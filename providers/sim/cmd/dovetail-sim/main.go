// Command dovetail-sim is Dovetail for a simulated cloud.
package main

import (
	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/providers/sim"
	"github.com/dovetail-autoscaler/dovetail/providers/sim/internal/sandbox"
)

func main() { app.Main(sandbox.WithUp(sim.Definition())) }
