package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

// The background process holds a record lock on lockFile. The kernel names the holder, so a
// stale file can never make down signal a stranger.
const (
	lockFile       = "lock"
	kubeconfigFile = "kubeconfig"
)

func openLock(dir string) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, lockFile), os.O_CREATE|os.O_RDWR, 0o600)
}

// holder returns the ID of the background process, or 0 if there is none.
func holder(dir string) (int, error) {
	file, err := openLock(dir)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK, Whence: io.SeekStart}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock); err != nil || lock.Type == syscall.F_UNLCK {
		return 0, err
	}
	return int(lock.Pid), nil
}

// serve runs the cluster until it is signalled. The kubeconfig exists while the cluster is ready.
func serve(ctx context.Context, dir string) error {
	file, err := openLock(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK, Whence: io.SeekStart}); err != nil {
		return fmt.Errorf("a local cluster is already running: %w", err)
	}
	cluster, err := startDemoCluster(ctx, filepath.Join(dir, "up"))
	if err != nil {
		return err
	}
	defer cluster.Stop()
	kubeconfig := filepath.Join(dir, kubeconfigFile)
	if err := os.Symlink(cluster.Kubeconfig, kubeconfig); err != nil {
		return err
	}
	defer os.Remove(kubeconfig)
	<-ctx.Done()
	return nil
}

func up(ctx context.Context, dir string) error {
	pid, err := holder(dir)
	if err != nil {
		return err
	}
	if pid != 0 {
		fmt.Println("The local cluster is already running.")
	} else if err := startInBackground(ctx, dir); err != nil {
		return err
	}
	root, err := local.Root()
	if err != nil {
		return err
	}
	tools := os.Getenv("DOVETAIL_TOOLS")
	if tools == "" {
		tools = filepath.Join(root, ".tools", "bin")
	}
	fmt.Printf(`
It has two NodePools and some Deployments with no replicas. Try:

  export KUBECONFIG=%q
  export PATH="$PATH":%q   # if you have no kubectl
  kubectl scale deployment web --replicas 30
  kubectl get nodeclaims --watch

Dovetail's log is %s. Stop the cluster with: make down
`, filepath.Join(dir, kubeconfigFile), tools, filepath.Join(dir, "up", "dovetail.log"))
	return nil
}

func startInBackground(ctx context.Context, dir string) error {
	fmt.Println("Starting a local cluster, with EC2 simulated...")
	kubeconfig := filepath.Join(dir, kubeconfigFile)
	if err := os.RemoveAll(kubeconfig); err != nil { // left by one that was killed
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(dir, "up.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	server := exec.CommandContext(context.WithoutCancel(ctx), self, "serve")
	server.Stdout, server.Stderr, server.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	if err := server.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Wait() }()
	for {
		select {
		case <-ended:
			said, _ := os.ReadFile(log.Name())
			return fmt.Errorf("the cluster did not start:\n%s", said)
		case <-ctx.Done():
			_ = server.Process.Signal(syscall.SIGTERM)
			<-ended
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
			if _, err := os.Stat(kubeconfig); err == nil {
				return nil
			}
		}
	}
}

func down(ctx context.Context, dir string) error {
	pid, err := holder(dir)
	if err != nil {
		return err
	}
	if pid == 0 {
		fmt.Println("No local cluster is running.")
		return os.RemoveAll(filepath.Join(dir, kubeconfigFile))
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("stopping process %d: %w", pid, err)
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		pid, err := holder(dir)
		return pid == 0, err
	})
	if err != nil {
		return fmt.Errorf("waiting for process %d to end: %w", pid, err)
	}
	fmt.Println("The local cluster is stopped, and its data removed.")
	return nil
}
