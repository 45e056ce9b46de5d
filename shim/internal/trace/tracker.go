package trace

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/audit"
)

const (
	// maxProcesses bounds the table even against a sandbox that lies.
	maxProcesses = 1 << 17
	// lingering is how many ended processes stay in the table: the debug stream
	// may tell of a process after the sink has told of its end.
	lingering = 4096
	// maxUnclaimed bounds the calls that wait, for claimPatience, for their name.
	maxUnclaimed  = 64
	claimPatience = 30 * time.Second
)

// process is a guest process.
type process struct {
	call *Call
	// program is the pid that started the program which this process runs: its
	// own, or an ancestor's after a plain fork. parent started that program.
	program, parent int32
	ended           bool
}

// tracker ties what happens in a sandbox to the call that caused it, by
// following each process's descent. It needs no word from the workload.
type tracker struct {
	write   func(audit.Record)
	secrets *audit.Secrets
	// sandbox takes what belongs to no known call.
	sandbox   *Call
	processes map[int32]process
	ended     []int32
	attempts  map[int32]attempt
	// starting holds the containers whose start gVisor has yet to report.
	starting map[string]start
	// waiting holds the calls that have something to write.
	waiting   map[*Call]bool
	unclaimed int
	lost      uint32
	// noticeServers may be nil.
	noticeServers func()
}

type start struct {
	call *Call
	args []string
}

func newTracker(sandbox audit.Origin, write func(audit.Record)) *tracker {
	t := &tracker{
		write: write, sandbox: newCall(sandbox, time.Now()),
		processes: map[int32]process{}, attempts: map[int32]attempt{}, starting: map[string]start{}, waiting: map[*Call]bool{},
	}
	t.sandbox.claimed, t.sandbox.stray = true, true
	return t
}

// process looks up a pid. A new one is the first process of an exec that the
// shim is about to claim, unless its birth was dropped.
func (t *tracker) process(pid int32, now time.Time) process {
	p, known := t.processes[pid]
	if known {
		return p
	}
	p = process{call: t.sandbox, program: pid}
	if t.unclaimed < maxUnclaimed {
		p.call = newCall(t.sandbox.origin, now)
		p.call.due, p.call.stray = now.Add(claimPatience), true
		t.waiting[p.call] = true
		t.unclaimed++
	}
	t.set(pid, p)
	return p
}

func (t *tracker) set(pid int32, p process) {
	if _, known := t.processes[pid]; known || len(t.processes) < maxProcesses {
		t.processes[pid] = p
	}
}

// claim names the call whose first process is pid.
func (t *tracker) claim(pid int32, origin audit.Origin, args []string, now time.Time) *Call {
	call := t.processes[pid].call
	if call == nil || call.claimed { // the latter if pids have wrapped round
		call = newCall(origin, now)
		call.claimed = true
		t.set(pid, process{call: call, program: pid})
	}
	call.origin, call.stray = origin, false
	first := audit.Record{Event: audit.Program, Origin: origin, PID: int(pid), Args: args}
	if len(call.held) > 0 {
		first.Time = call.held[0].Time
	}
	t.write(first)
	t.flush(call, now)
	return call
}

func (t *tracker) handle(m message, now time.Time) {
	if m.lost > t.lost {
		t.lose(uint64(m.lost-t.lost), now)
		t.lost = m.lost
	}
	if t.noticeServers != nil && m.mayChangeServers() {
		t.noticeServers()
	}
	switch m.kind {
	case containerStarted:
		if s, expected := t.starting[m.container]; expected {
			delete(t.starting, m.container)
			t.set(m.pid, process{call: s.call, program: m.pid})
			t.write(audit.Record{Event: audit.Program, Origin: s.call.origin, PID: int(m.pid), Args: s.args})
		}
	case cloned:
		if m.child > 0 && m.child != m.pid { // else a thread
			p := t.process(m.pid, now)
			p.ended = false
			t.set(m.child, p)
		}
	case executed:
		t.secrets.LearnProgram(m.args, m.env)
		t.recordProgram(m.pid, audit.Record{Path: m.path, Args: m.args, Truncated: m.truncated}, now)
	case rawSyscall:
		t.handleSyscall(m, now)
	case askedToExecute:
		t.handleAsked(m, now)
	case threadEnded:
		t.sight(m, now)
	case exited:
		t.concludeAttempt(m.pid, now)
		delete(t.attempts, m.pid)
		t.forget(m.pid)
	}
}

// recordProgram completes and writes r, which is what pid runs from now on.
func (t *tracker) recordProgram(pid int32, r audit.Record, now time.Time) {
	delete(t.attempts, pid)
	p := t.process(pid, now)
	if p.program != pid {
		p.program, p.parent = pid, p.program
		t.set(pid, p)
	}
	r.Event, r.PID, r.Parent = audit.Program, int(pid), int(p.parent)
	t.record(p.call, r, now)
}

func (t *tracker) forget(pid int32) {
	p, known := t.processes[pid]
	if !known || p.ended {
		return
	}
	p.ended = true
	t.processes[pid] = p
	if t.ended = append(t.ended, pid); len(t.ended) > lingering {
		if oldest := t.ended[0]; t.processes[oldest].ended {
			delete(t.processes, oldest)
		}
		t.ended = t.ended[1:]
	}
}

// lose counts events that never reached the shim whole.
func (t *tracker) lose(count uint64, now time.Time) {
	t.sandbox.lost += count
	t.await(t.sandbox, now)
}

func (t *tracker) handleFiltered(f filtered, now time.Time) {
	switch p := t.process(f.pid, now); {
	case !f.denied:
		p.call.count(audit.Used, f.syscall, 0)
		t.await(p.call, now)
	// The C library tries clone3 for every thread, and then falls back.
	case f.syscall != unix.SYS_CLONE3:
		p.call.count(audit.Denied, f.syscall, p.program)
		t.await(p.call, now)
	}
}

// record writes r, within the call's rate limit.
func (t *tracker) record(call *Call, r audit.Record, now time.Time) {
	r.Time = now
	switch r = t.secrets.Clean(r); {
	case !call.admit(r, now):
		t.await(call, now)
	case call.claimed:
		r.Origin = call.origin
		t.write(r)
	default:
		call.held = append(call.held, r)
	}
}

func (t *tracker) await(call *Call, now time.Time) {
	if !t.waiting[call] {
		t.waiting[call] = true
		call.schedule(now)
	}
}

// flush writes all that a call holds, under whatever name it has by now.
func (t *tracker) flush(call *Call, now time.Time) {
	if !call.claimed {
		call.claimed = true
		t.unclaimed--
	}
	delete(t.waiting, call)
	for _, r := range call.takeRecords(now) {
		r.Origin = call.origin
		t.write(r)
	}
}

// flushDue flushes the calls that are due by then.
func (t *tracker) flushDue(then time.Time) {
	for call := range t.waiting {
		if !call.due.After(then) {
			t.flush(call, then)
		}
	}
}
