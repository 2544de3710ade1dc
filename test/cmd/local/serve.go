package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"os"
	"path/filepath"
	"syscall"

	"k8s.io/utils/clock"
)

// serve runs the cluster until it is signalled.
func serve(ctx context.Context, dir string, flags []string) error {
	file, err := openLock(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK, Whence: io.SeekStart}); err != nil {
		return fmt.Errorf("a local cluster is already running: %w", err)
	}
	cluster, err := startDemoCluster(ctx, filepath.Join(dir, "up"), flags...)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	// With EC2's lag a new class takes seconds to become Ready, and meanwhile the demo's NodePools
	// would take the pods that were applied with it.
	cluster.AWS.SetLag(0)

	listener, err := serveEvents(newEvents(cluster.AWS, cluster.Fleet, clock.RealClock{}))
	if err != nil {
		return fmt.Errorf("listening for events to cause: %w", err)
	}
	defer listener.Close()

	err = errors.Join(
		settings{ControllerFlags: flags, EventsAddress: listener.Addr().String()}.write(dir),
		writeEnv(dir, cluster.AccountEnv()),
	)
	if err == nil {
		err = os.Symlink(cluster.Kubeconfig, filepath.Join(dir, kubeconfigFile))
	}
	if err == nil {
		<-ctx.Done()
	}
	return errors.Join(err, removeState(dir))
}

// serveEvents answers calls on a loopback port until the listener is closed.
func serveEvents(e *events) (net.Listener, error) {
	server := rpc.NewServer()
	if err := server.RegisterName(eventsService, e); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	go server.Accept(listener)
	return listener, nil
}
