package main

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// The files by which the background process makes itself known.
const (
	// The process holds a record lock on lockFile. The kernel names the holder, so a stale file can
	// never make down signal a stranger.
	lockFile     = "lock"
	settingsFile = "settings.json"
	envFile      = "env"
	// kubeconfigFile is written last, so it exists while the cluster is ready.
	kubeconfigFile = "kubeconfig"
)

var (
	errNoCluster = errors.New("no local cluster is running; start one with: make up")
	errNotReady  = errors.New("the local cluster is starting or stopping; try again in a moment")
)

// settings is what other commands need to know of the background process.
type settings struct {
	ControllerFlags []string
	// EventsAddress is the loopback address at which it serves [events].
	EventsAddress string
}

func (s settings) write(dir string) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, settingsFile), text, 0o600)
}

// runningSettings returns those of the cluster that is ready, or else errNoCluster or errNotReady.
func runningSettings(dir string) (settings, error) {
	pid, err := holder(dir)
	switch {
	case err != nil:
		return settings{}, err
	case pid == 0:
		return settings{}, errNoCluster
	case !isReady(dir):
		return settings{}, errNotReady
	}
	text, err := os.ReadFile(filepath.Join(dir, settingsFile))
	if err != nil {
		return settings{}, err
	}
	var running settings
	err = json.Unmarshal(text, &running)
	return running, err
}

func isReady(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, kubeconfigFile))
	return err == nil
}

// removeState removes the files that describe a running cluster.
func removeState(dir string) error {
	var err error
	for _, name := range []string{kubeconfigFile, envFile, settingsFile} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
	}
	return err
}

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
