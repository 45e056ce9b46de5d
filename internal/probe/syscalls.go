package probe

import (
	"errors"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// filtered reports whether an error is one that a seccomp filter gives.
func filtered(err error) bool { return errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) }

// syscallAllowlist makes calls that no profile can allow, with arguments that
// make them do nothing. Linux and gVisor answer these with success or with a
// complaint about the arguments, so only a filter makes them vanish.
func syscallAllowlist() Finding {
	const badDescriptor = ^uintptr(0)
	var reached []string
	for _, call := range []struct {
		name        string
		number, arg uintptr
	}{
		{"unshare", unix.SYS_UNSHARE, 0},
		{"setns", unix.SYS_SETNS, badDescriptor},
		{"mount", unix.SYS_MOUNT, 0},
		{"keyctl", unix.SYS_KEYCTL, unix.KEYCTL_DESCRIBE},
		{"bpf", unix.SYS_BPF, unix.BPF_MAP_LOOKUP_ELEM},
		{"io_uring", unix.SYS_IO_URING_SETUP, 0},
	} {
		if _, _, errno := unix.Syscall6(call.number, call.arg, 0, 0, 0, 0, 0); !filtered(errno) {
			reached = append(reached, call.name)
		}
	}
	if len(reached) > 0 {
		return broken("reached %s", strings.Join(reached, " "))
	}
	return held("mount, bpf and others denied")
}

// noUserNamespace needs a child, since a process with threads cannot enter one.
// The child has no program to run: to learn that is to know that it existed.
func noUserNamespace() Finding {
	_, err := syscall.ForkExec("", nil, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}, Dir: "/dev/null"})
	switch {
	case errors.Is(err, unix.ENOTDIR):
		return broken("created a user namespace")
	case filtered(err):
		return held("clone: %v", err)
	}
	return unchecked(err)
}
