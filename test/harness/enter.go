package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// Do runs f on a thread that has entered the daemon's namespaces. Sockets that
// f opens stay inside, and so do processes that it starts; goroutines do not.
func (d *Daemon) Do(f func() error) error {
	return d.inNamespaces([]string{"ipc", "uts", "net", "pid", "mnt"}, f)
}

func (d *Daemon) inNamespaces(kinds []string, f func() error) error {
	done := make(chan error, 1)
	go func() {
		// Left locked, the thread ends with this goroutine.
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread would live on, and /proc/self shows its namespaces.
			defer runtime.UnlockOSThread()
			done <- d.inNamespaces(kinds, f)
			return
		}
		err := d.moveThread(kinds)
		if err == nil {
			err = f()
		}
		done <- err
	}()
	return <-done
}

func (d *Daemon) moveThread(kinds []string) error {
	// A thread that shares its root with others cannot change mount namespace.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	for _, kind := range kinds {
		namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", d.pid, kind))
		if err == nil {
			err = unix.Setns(int(namespace.Fd()), 0)
			_ = namespace.Close()
		}
		if err != nil {
			return fmt.Errorf("enter the daemon's %s namespace: %w", kind, err)
		}
	}
	return nil
}

// EnterScript is the path of a script that runs its arguments inside the
// daemon's namespaces and cgroups, with the daemon's environment.
func (d *Daemon) EnterScript() string { return filepath.Join(d.Dir, "enter") }

func (d *Daemon) writeEnterScript() error {
	cgroups, err := hierarchies(filepath.Base(d.Dir))
	if err != nil {
		return err
	}
	var script strings.Builder
	script.WriteString("#!/bin/sh\nset -e\n")
	for _, h := range cgroups {
		fmt.Fprintf(&script, "echo 0 >%s\n", shellQuote(filepath.Join(h.dir, h.leaf(), "cgroup.procs")))
	}
	// With --pid nsenter forks, and a signal to it would miss the command.
	fmt.Fprintf(&script, "pid=--pid\nif [ /proc/self/ns/pid -ef /proc/%d/ns/pid ]; then pid=; fi\n", d.pid)
	fmt.Fprintf(&script, `exec nsenter --target %d $pid --mount --net --ipc --uts --cgroup env -i -C "$PWD" ${TERM:+"TERM=$TERM"}`, d.pid)
	for _, variable := range d.env {
		script.WriteString(" " + shellQuote(variable))
	}
	script.WriteString(" \"$@\"\n")
	return d.WriteFile(d.EnterScript(), script.String())
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
