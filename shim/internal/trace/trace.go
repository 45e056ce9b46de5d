// Package trace turns what gVisor reports of a sandbox into audit records:
// the programs that it starts and the syscalls that it is denied, each tied to
// the container or exec that caused it. All that it reads is hostile.
package trace

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/audit"
)

// gather is how long events collect between two reads. To wake for each one
// would cost a busy sandbox more than the reporting does.
const gather = 20 * time.Millisecond

// turn is how long the background reading keeps the lock, for which a kill may be waiting.
const turn = 5 * time.Millisecond

// Watcher follows one sandbox. A nil one does nothing.
type Watcher struct {
	// wake ends the goroutine's poll, and done says that it has returned.
	wake int
	done chan struct{}

	mu      sync.Mutex // guards the rest
	tracker *tracker
	sink    sink
	debug   debugStream
	closed  bool
}

// Watch gets ready for a runsc that runs in dir, with Session and, if syscalls
// are wanted, with DebugLog.
func Watch(dir string, sandbox audit.Origin, syscalls bool, secrets *audit.Secrets, write func(audit.Record)) (*Watcher, error) {
	w := &Watcher{
		wake: noFD, done: make(chan struct{}), tracker: newTracker(sandbox, write),
		sink: sink{fd: noFD}, debug: debugStream{fd: noFD, writeFD: noFD},
	}
	w.tracker.secrets = secrets
	err := w.sink.listen(dir)
	if err == nil && syscalls {
		err = w.debug.open()
	}
	if err == nil {
		w.wake, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	}
	if err != nil {
		w.sink.close()
		w.debug.close()
		return nil, fmt.Errorf("listen for the sandbox's events: %w", err)
	}
	go w.run()
	return w, nil
}

// DebugLog is the path for runsc's --debug-log, or empty if it is not wanted.
func (w *Watcher) DebugLog() string {
	if w.debug.writeFD == noFD {
		return ""
	}
	return w.debug.path()
}

func (w *Watcher) run() {
	defer close(w.done)
	for {
		w.mu.Lock()
		busy := w.drainInTurns(turn)
		w.tracker.flushDue(time.Now())
		fds := []unix.PollFd{{Fd: int32(w.wake), Events: unix.POLLIN}, {Fd: int32(w.sink.fd), Events: unix.POLLIN}, {Fd: int32(w.debug.fd), Events: unix.POLLIN}}
		closed, greeted, timeout := w.closed, w.sink.greeted, -1
		if len(w.tracker.waiting) > 0 {
			timeout = int(firstFlush.Milliseconds())
		}
		w.mu.Unlock()
		if closed {
			return
		}
		// An interrupted poll only goes round again.
		if greeted && !busy {
			_, _ = unix.Poll(fds[:1], int(gather.Milliseconds()))
		}
		_, _ = unix.Poll(fds, timeout)
		_, _ = unix.Read(w.wake, make([]byte, 8))
	}
}

func (w *Watcher) poke() { _, _ = unix.Write(w.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0}) }

// drain takes in all that has been sent so far, and little that a flood sends meanwhile.
func (w *Watcher) drain() {
	w.drainWith(func() int {
		waiting := w.sink.waiting()
		return w.sink.drain(w.tracker, func(taken int) bool { return taken <= waiting })
	})
}

// drainInTurns lets go of the lock between two messages, once it has had it for that long.
func (w *Watcher) drainInTurns(length time.Duration) (busy bool) {
	began := time.Now()
	goOn := func(int) bool {
		if time.Since(began) >= length {
			w.mu.Unlock()
			runtime.Gosched()
			w.mu.Lock()
			began = time.Now()
		}
		return !w.closed
	}
	return w.drainWith(func() int { return w.sink.drain(w.tracker, goOn) })
}

// drainWith reads both streams, and reports whether they held much.
func (w *Watcher) drainWith(drainSink func() (messages int)) (busy bool) {
	for size, messages := 0, 0; ; {
		// Between two turns the buffer may be full, and the pipe not empty.
		wasFull := w.debug.fd != noFD && len(w.debug.buffer) == cap(w.debug.buffer)
		n := w.debug.fill()
		// Between the two: a process's birth is sent before any line about it.
		messages += drainSink()
		now := time.Now()
		w.debug.parse(func(f filtered) { w.tracker.handleFiltered(f, now) })
		if size += n; n == 0 && !wasFull || size > debugPipeSize || w.closed {
			return messages > 64 || size > debugPipeSize/4
		}
	}
}

// locked calls do on an open watcher.
func (w *Watcher) locked(do func(now time.Time)) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	idle := len(w.tracker.waiting) == 0
	do(time.Now())
	if idle && len(w.tracker.waiting) > 0 {
		w.poke()
	}
}

// CatchUp takes in all that the sandbox has reported so far.
func (w *Watcher) CatchUp() { w.locked(func(time.Time) { w.drain() }) }

// Container is called before a container starts, whose first process runs args.
func (w *Watcher) Container(origin audit.Origin, args []string) (call *Call) {
	w.locked(func(now time.Time) {
		call = newCall(origin, now)
		call.claimed = true
		w.tracker.starting[origin.Container] = start{call, args}
	})
	return call
}

// Exec is called once an exec runs. gVisor does not report an exec's program.
func (w *Watcher) Exec(origin audit.Origin, args []string, pid int) (call *Call) {
	w.locked(func(now time.Time) { call = w.tracker.claim(int32(pid), origin, args, now) })
	return call
}

// Settle writes all that a call has done so far, and returns how often each
// syscall was denied to it.
func (w *Watcher) Settle(call *Call) (denied map[string]uint64) {
	if call == nil {
		return nil
	}
	w.locked(func(now time.Time) {
		w.drain()
		if w.tracker.starting[call.origin.Container].call == call {
			delete(w.tracker.starting, call.origin.Container) // it failed to start
		}
		w.tracker.flush(w.tracker.sandbox, now)
		w.tracker.flush(call, now)
		denied = maps.Clone(call.denied)
	})
	return denied
}

// DeniedSince names, in order, the syscalls whose denial to a call has been heard of since then.
func (w *Watcher) DeniedSince(call *Call, then time.Time) (names []string) {
	if call == nil {
		return nil
	}
	w.locked(func(time.Time) {
		for name, at := range call.deniedAt {
			if at.After(then) {
				names = append(names, name)
			}
		}
	})
	slices.Sort(names)
	return names
}

// Close writes what is left, once the sandbox has ended.
func (w *Watcher) Close() {
	closing := false
	w.locked(func(now time.Time) {
		w.drain()
		for pid := range w.tracker.attempts {
			w.tracker.concludeAttempt(pid, now)
		}
		w.tracker.flushDue(now.Add(lastFlush))
		w.closed, closing = true, true
		w.poke()
	})
	if !closing {
		return
	}
	<-w.done
	w.sink.close()
	w.debug.close()
	closeFD(&w.wake)
}
