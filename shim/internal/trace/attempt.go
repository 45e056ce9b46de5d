package trace

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/audit"
)

const (
	// maxAttempts bounds the table where ends of processes are lost.
	maxAttempts = 4096
	// goAffinitySize is the size of mask that Go's runtime asks for as it starts.
	goAffinitySize = 8192
)

// attempt is an execve of which gVisor has reported no program yet.
//
// gVisor says nothing of a program whose path, arguments or environment are not
// UTF-8, or are too large. The raw syscall, which holds no text, always arrives,
// but before the file is opened, so it does not tell a start from a miss in a
// search of PATH. An attempt therefore counts as a start unless its thread is
// next seen under its old name, without having set up a C library or Go.
type attempt struct {
	thread int32
	// name is the thread's before the call, if named.
	name  string
	named bool
	path  string
	// made is set once gVisor has taken the call's arguments.
	made bool
}

// handleSyscall follows the raw syscalls that Session asks for.
func (t *tracker) handleSyscall(m message, now time.Time) {
	switch {
	case m.syscall == unix.SYS_LISTEN: // no part of an attempt
	case m.syscall == unix.SYS_SET_TID_ADDRESS || m.syscall == unix.SYS_SCHED_GETAFFINITY:
		if m.syscall == unix.SYS_SET_TID_ADDRESS || m.secondArgument == goAffinitySize {
			t.concludeAttempt(m.pid, now)
		}
	case !m.returned:
		t.sight(m, now)
		t.concludeAttempt(m.pid, now)
		t.setAttempt(m.pid, attempt{thread: m.thread, name: m.name, named: true}, now)
	case m.failed:
		t.continueAttempt(m, now)
		delete(t.attempts, m.pid)
	default:
		a := t.continueAttempt(m, now)
		a.made = true
		t.setAttempt(m.pid, a, now)
	}
}

// handleAsked takes the path from the report that leaves out the environment.
// The arguments stay out: what is secret in them cannot be known without it.
func (t *tracker) handleAsked(m message, now time.Time) {
	a := t.continueAttempt(m, now)
	a.path = m.path
	t.setAttempt(m.pid, a, now)
}

// continueAttempt returns what is known so far of the execve that m is about.
func (t *tracker) continueAttempt(m message, now time.Time) attempt {
	t.concludeAttempt(m.pid, now)
	if a, known := t.attempts[m.pid]; known && a.thread == m.thread {
		return a
	}
	return attempt{thread: m.thread}
}

func (t *tracker) setAttempt(pid int32, a attempt, now time.Time) {
	if _, known := t.attempts[pid]; known || len(t.attempts) < maxAttempts {
		t.attempts[pid] = a
	} else if a.made {
		t.lose(1, now)
	}
}

// sight compares a thread's name with the one that it had before its attempt.
func (t *tracker) sight(m message, now time.Time) {
	if a := t.attempts[m.pid]; a.made && a.thread == m.thread {
		if a.named && a.name == m.name {
			delete(t.attempts, m.pid)
		}
		t.concludeAttempt(m.pid, now)
	}
}

// concludeAttempt records a program for an attempt that is not known to have failed.
func (t *tracker) concludeAttempt(pid int32, now time.Time) {
	if a := t.attempts[pid]; a.made {
		t.recordProgram(pid, audit.Record{Path: a.path, Unreported: true}, now)
	}
}
