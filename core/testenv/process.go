package testenv

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// startTimeout is generous, since tests share small machines with compilers.
const startTimeout = 3 * time.Minute

// Process is a program that runs beside the cluster.
type Process struct {
	name string
	log  string
	cmd  *exec.Cmd
	done chan struct{}
}

// Run starts a program, such as a provider's binary, and appends its output to NAME.log in the
// log directory. The program is killed by Stop, or when the calling process ends in any way.
func (c *Cluster) Run(name string, cmd *exec.Cmd) (*Process, error) {
	p := &Process{name: name, log: filepath.Join(c.logDir, name+".log"), cmd: cmd, done: make(chan struct{})}
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	// In a group of its own it misses Ctrl-C, so the caller decides the order of shutdown.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	cancel, err := afterOurDeath(`kill -9 "$1"`, strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	go func() {
		_ = cmd.Wait()
		cancel()
		close(p.done)
	}()
	c.onStop(p.Kill)
	return p, nil
}

// Kill ends the program with SIGKILL and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// Terminate asks the program to stop, with SIGTERM, and does not wait.
func (p *Process) Terminate() { _ = p.cmd.Process.Signal(syscall.SIGTERM) }

// Err is nil while the program runs. After that it gives the exit status and the end of the log.
func (p *Process) Err() error {
	select {
	case <-p.done:
		return fmt.Errorf("%s ended (%s); its log ends:\n%s", p.name, p.cmd.ProcessState, p.tail())
	default:
		return nil
	}
}

// await polls until ready reports true. It fails as soon as the program ends.
func (p *Process) await(ctx context.Context, ready func(context.Context) bool) error {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		if err := p.Err(); err != nil {
			return false, err
		}
		return ready(ctx), nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("waiting for %s: %w; its log ends:\n%s", p.name, err, p.tail())
	}
	return err
}

func (p *Process) tail() string {
	data, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}

// afterOurDeath runs a shell script once this process has ended, unless cancelled first. The
// shell waits on a pipe that only we hold; unlike a parent-death signal, this works on macOS.
func afterOurDeath(script, argument string) (cancel func(), err error) {
	cmd := exec.CommandContext(context.Background(), "/bin/sh", "-c", "read -r _; "+script, "sh", argument)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}, nil
}

// freePorts returns n different loopback ports that were free a moment ago.
func freePorts(n int) ([]int, error) {
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, fmt.Errorf("finding a free port: %w", err)
		}
		// Held until all are chosen, so that none is chosen twice.
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}
