// Command dovetail-sim is Dovetail for a simulated cloud.
package main

import (
	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/providers/sim"
)

func main() { app.Main(sim.Definition()) }
