package main

import (
	"context"
	"fmt"
	"net/rpc"
	"time"

	"github.com/spf13/cobra"
)

func spotWarningCommand() *cobra.Command {
	var node string
	cmd := command("spot-warning", "Have EC2 take back a spot node, after its notice", func(_ context.Context, dir string) error {
		return cause(dir, "SpotWarning", node)
	})
	cmd.Flags().StringVar(&node, "node", "", "the node's name (default: the spot node with the most pods)")
	return cmd
}

func shortageCommand() *cobra.Command {
	var request ShortageRequest
	cmd := command("shortage", "Have EC2 sell out of some offerings, or if none is named, of spot", func(_ context.Context, dir string) error {
		return cause(dir, "Shortage", request)
	})
	cmd.Flags().StringVar(&request.Offerings.Type, "type", "", "an instance type, or a pattern such as m6a.*")
	cmd.Flags().StringVar(&request.Offerings.Zone, "zone", "", "a zone, such as us-east-1a")
	cmd.Flags().StringVar(&request.Offerings.CapacityType, "capacity-type", "", "spot or on-demand")
	cmd.Flags().DurationVar(&request.For, "for", 5*time.Minute, "how long the shortage lasts")
	return cmd
}

func newImageCommand() *cobra.Command {
	return command("new-image", "Have AWS release a machine image", func(_ context.Context, dir string) error {
		return cause(dir, "NewImage", struct{}{})
	})
}

// cause calls a method of [events] in the background process, and prints its reply.
func cause(dir, method string, request any) error {
	running, err := runningSettings(dir)
	if err != nil {
		return err
	}
	reply, err := callEvents(running.EventsAddress, method, request)
	fmt.Print(reply)
	return err
}

func callEvents(address, method string, request any) (reply string, err error) {
	client, err := rpc.Dial("tcp", address)
	if err != nil {
		return "", fmt.Errorf("reaching the local cluster: %w", err)
	}
	defer client.Close()
	err = client.Call(eventsService+"."+method, request, &reply)
	return reply, err
}
