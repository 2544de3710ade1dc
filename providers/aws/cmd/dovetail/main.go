// Dovetail scales a Kubernetes cluster's nodes on AWS.
package main

import (
	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/provider"
)

func main() { app.Main(provider.Definition()) }
