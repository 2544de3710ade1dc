// Command dovetail-azure is Dovetail for AKS.
package main

import (
	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/provider"
)

func main() { app.Main(provider.Definition()) }
