package trace

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/shim/internal/syscallname"
)

type recorder struct {
	*tracker
	records []audit.Record
	now     time.Time
}

func newRecorder() *recorder {
	r := &recorder{now: time.Now()}
	r.tracker = newTracker(audit.Origin{Sandbox: "box"}, func(record audit.Record) { r.records = append(r.records, record) })
	return r
}

func (r *recorder) fork(parent, child int32) {
	r.handle(message{kind: cloned, pid: parent, child: child}, r.now)
}

func (r *recorder) run(pid int32, name string) {
	r.handle(message{kind: executed, pid: pid, args: []string{name}}, r.now)
}

func (r *recorder) exec(pid int32, trace string) *Call {
	return r.claim(pid, audit.Origin{Trace: trace}, []string{"sh"}, r.now)
}

func (r *recorder) deny(pid int32, number uint64) {
	r.handleFiltered(filtered{pid, number, true}, r.now)
}

func (r *recorder) lines() (lines []string) {
	r.flushDue(r.now.Add(time.Hour))
	for _, e := range r.records {
		lines = append(lines, fmt.Sprintf("%s %s %d<%d %s%s %d", e.Trace, e.Event, e.PID, e.Parent, strings.Join(e.Args, " "), e.Syscall, e.Count))
	}
	return lines
}

func TestEventsFollowDescent(t *testing.T) {
	r := newRecorder()
	r.exec(2, "a")
	// The second exec acts before the shim has learned its pid.
	r.fork(3, 4)
	r.run(4, "early")
	r.fork(2, 5) // a subshell, which runs no program
	r.fork(5, 6)
	r.handle(message{kind: exited, pid: 5}, r.now)
	r.run(6, "orphan")
	r.exec(3, "b")
	r.fork(6, 6) // a thread
	r.run(6, "again")
	r.handle(message{kind: exited, pid: 6}, r.now)
	r.deny(6, unix.SYS_PTRACE)
	r.deny(6, unix.SYS_PTRACE)
	r.deny(6, unix.SYS_CLONE3)
	want := []string{
		"a program 2<0 sh 0", "a program 6<2 orphan 0", "b program 3<0 sh 0", "b program 4<3 early 0",
		"a program 6<2 again 0", "a denied 6<0 ptrace 2",
	}
	if got := r.lines(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestFloodIsCountedAndHidesNoOtherCall(t *testing.T) {
	r := newRecorder()
	call := r.exec(2, "flood")
	const programs = 50_000
	for pid := int32(10); pid < 10+programs; pid++ {
		r.fork(2, pid)
		r.run(pid, "true")
		r.deny(pid, unix.SYS_PTRACE)
		r.deny(pid, uint64(1000+pid))
		r.handle(message{kind: exited, pid: pid}, r.now)
	}
	if len(r.processes) > lingering+1 || len(call.tallies) > maxTallies+2 || len(call.denied) != 2 {
		t.Errorf("holding %d processes, %d tallies and %d names", len(r.processes), len(call.tallies), len(call.denied))
	}
	r.exec(3, "next")
	r.run(3, "seen")
	if !slices.Contains(r.lines(), "next program 3<0 seen 0") {
		t.Error("the next call went unrecorded")
	}
	sum := map[audit.Event]uint64{}
	for _, e := range r.records {
		if e.Trace == "flood" {
			sum[e.Event] += max(e.Count, 1)
		}
	}
	if sum[audit.Program] > burstBytes/recordBytes || sum[audit.Program]+sum[audit.Dropped] != programs+1 || sum[audit.Denied] != 2*programs {
		t.Errorf("got %v", sum)
	}
}

func TestGVisorsDropsAreRecorded(t *testing.T) {
	r := newRecorder()
	for _, lost := range []uint32{3, 2, 5} { // senders race
		r.handle(message{kind: exited, pid: 9, lost: lost}, r.now)
	}
	if got := r.lines(); !slices.Equal(got, []string{" dropped 0<0  5"}) {
		t.Errorf("got %q", got)
	}
}

func execvePacket(args ...string) []byte {
	text := func(to []byte, number protowire.Number, value string) []byte {
		return protowire.AppendString(protowire.AppendTag(to, number, protowire.BytesType), value)
	}
	packet := binary.NativeEndian.AppendUint16(binary.NativeEndian.AppendUint16(nil, headerSize), uint16(executed))
	packet = text(text(append(packet, 0, 0, 0, 0), 1, "\x20\x07"), 2, "/bin/x")
	for _, arg := range args {
		packet = text(packet, 3, arg)
	}
	return text(packet, 4, "KEY=secret")
}

const denial = `{"msg":"task_syscall.go:241] [   7(   2):   9(   4)] Syscall 101: denied by seccomp","level":"debug"}`

func TestDebugStreamTakesOnlyGVisorsOwnLines(t *testing.T) {
	var d debugStream
	if err := d.open(); err != nil {
		t.Fatal(err)
	}
	defer d.close()
	var got []filtered
	for _, piece := range []string{
		denial[:30], denial[30:] + "\n",
		`{"msg":"task_syscall.go:1] [12345:12345] Syscall 0: logged by seccomp","level":"debug"}` + "\n",
		`{"msg":"kernel.go:1] EXEC: [   7:   7] Syscall 1: denied by seccomp","level":"debug"}` + "\n",
		`{"msg":"a.go:1] [   7:   7] opened x] Syscall 1: denied by seccomp","level":"debug"}` + "\n",
		`{"msg":"` + strings.Repeat("x", 40<<10) + strings.ReplaceAll(denial, `"`, `\"`) + `","level":"info"}` + denial[:3],
		denial[3:] + denial + "\n\n",
	} {
		if _, err := unix.Write(d.writeFD, []byte(piece)); err != nil {
			t.Fatal(err)
		}
		for d.fill() > 0 {
			d.parse(func(f filtered) { got = append(got, f) })
		}
	}
	if want := []filtered{{7, 101, true}, {12345, 0, false}, {7, 101, true}, {7, 101, true}}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(execvePacket("a", "b"))
	f.Fuzz(func(t *testing.T, packet []byte) {
		m, ok := parseMessage(packet)
		if size := len(m.path) + len(strings.Join(m.args, "")); size > len(packet) || len(m.args) > maxArgs {
			t.Errorf("%d bytes and %d arguments from %d bytes", size, len(m.args), len(packet))
		}
		if ok {
			newRecorder().handle(m, time.Now())
		}
	})
}

func FuzzDebugLine(f *testing.F) {
	f.Add([]byte(denial))
	f.Fuzz(func(t *testing.T, line []byte) {
		if f, ok := parseFiltered(line); ok && (f.pid <= 0 || syscallname.Of(f.syscall) == "" || !strings.Contains(string(line), " by seccomp")) {
			t.Errorf("got %+v", f)
		}
	})
}

func TestRateLimitCountsTheBytesThatAreWritten(t *testing.T) {
	const seconds = 600
	for name, flood := range map[string]func(*recorder){
		"control codes": func(r *recorder) {
			for range 10 {
				r.run(2, strings.Repeat("\x01", 2000))
			}
		},
		"distinct denials": func(r *recorder) {
			for number := range uint64(maxTallies) {
				r.deny(2, number)
			}
		},
	} {
		r := newRecorder()
		r.exec(2, "flood")
		for second := range seconds {
			if second%3 == 0 {
				flood(r)
			}
			r.now = r.now.Add(time.Second)
			r.flushDue(r.now)
		}
		written, _ := json.Marshal(r.records)
		if limit := burstBytes + seconds*bytesPerSecond; len(written) > limit*11/10 {
			t.Errorf("%s: %d bytes were written, want about %d at most", name, len(written), limit)
		}
	}
}
