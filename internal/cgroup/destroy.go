package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// destroyTimeout stays under the five seconds that containerd gives a cleanup.
const destroyTimeout = 4 * time.Second

// Destroy ends every process in the cgroup at path, and removes the cgroup.
// One that is gone already is no error.
func Destroy(path string) error {
	if path = filepath.Join("/", path); path == "/" {
		return errors.New("the root cgroup belongs to no sandbox")
	}
	dirs := []string{dir("", path)}
	if !unified() {
		controllers, err := os.ReadDir(mountPoint)
		if err != nil {
			return err
		}
		dirs = nil
		for _, controller := range controllers {
			if controller.IsDir() {
				dirs = append(dirs, dir(controller.Name(), path))
			}
		}
	}
	deadline := time.Now().Add(destroyTimeout)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		var busy error
		for _, d := range dirs {
			if err := unix.Rmdir(d); err != nil && !errors.Is(err, fs.ErrNotExist) {
				busy = fmt.Errorf("remove %s: %w", d, err)
			}
		}
		if busy == nil || time.Now().After(deadline) {
			return busy
		}
		kill(path)
		time.Sleep(pause)
	}
}

// Kill ends every process in the cgroup, and lifts its CPU limit: to die takes
// CPU time, and many processes under a small quota take many seconds.
func (c *Cgroup) Kill() { kill(c.path) }

func kill(path string) {
	write := func(controller, name, value string) error {
		return os.WriteFile(filepath.Join(dir(controller, path), name), []byte(value), 0)
	}
	if !unified() || write("", "cgroup.kill", "1") != nil {
		list, _ := os.ReadFile(filepath.Join(dir("memory", path), "cgroup.procs"))
		for word := range strings.FieldsSeq(string(list)) {
			if pid, err := strconv.Atoi(word); err == nil && pid > 1 {
				_ = unix.Kill(pid, unix.SIGKILL) // it may have ended since
			}
		}
	}
	// Both only hasten the end, so a failure changes nothing.
	if unified() {
		_ = write("", "cpu.max", "max")
	} else {
		_ = write("cpu", "cpu.cfs_quota_us", "-1")
		_ = write("freezer", "freezer.state", "THAWED")
	}
}
