package trace

import (
	"encoding/binary"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/test/assert"
)

// flooded is a watcher whose sandbox starts a program for each one that is
// recorded. Its count is guarded by the watcher's lock.
func flooded(t *testing.T, waiting int) (w *Watcher, programs *int) {
	t.Helper()
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	assert.NoError(t, err)
	w, programs = &Watcher{wake: noFD, sink: sink{fd: ends[0], connected: true, greeted: true}, debug: debugStream{fd: noFD, writeFD: noFD}}, new(int)
	t.Cleanup(func() { w.sink.close(); w.debug.close(); closeFD(&ends[1]) })
	packet := binary.NativeEndian.AppendUint16(binary.NativeEndian.AppendUint16(nil, headerSize), uint16(executed))
	packet = protowire.AppendTag(append(packet, 0, 0, 0, 0), 1, protowire.BytesType)
	packet = protowire.AppendBytes(packet, protowire.AppendVarint(protowire.AppendTag(nil, 4, protowire.VarintType), 2))
	send := func() {
		_, err := unix.Write(ends[1], packet)
		assert.NoError(t, err)
	}
	w.tracker = newTracker(audit.Origin{}, func(r audit.Record) {
		if r.Event == audit.Program && r.Args == nil {
			*programs++
			send()
		}
	})
	for range waiting {
		send()
	}
	return w, programs
}

func TestACensusTakesWhatWaitsAndNoFlood(t *testing.T) {
	w, programs := flooded(t, 8)
	w.Exec(audit.Origin{}, []string{"sh"}, 2)
	w.Census(nil)
	if *programs < 8 || *programs > 9 {
		t.Errorf("it took %d programs where 8 waited", *programs)
	}
}

func TestOthersGetTheLockWhileAFloodIsRead(t *testing.T) {
	// The scheduler need not run the other goroutine in any one flood.
	for range 100 {
		w, programs := flooded(t, 1)
		w.Exec(audit.Origin{}, []string{"sh"}, 2)
		w.mu.Lock()
		before, got := *programs, false
		done := make(chan struct{})
		go func() {
			defer close(done)
			w.mu.Lock()
			defer w.mu.Unlock()
			got = true
		}()
		w.drainInTurns(0)
		during, read := got, *programs > before
		w.mu.Unlock()
		if <-done; during && read {
			return
		}
	}
	t.Error("nobody got the lock")
}

func TestSettleBetweenTwoTurnsReadsPastAFullBuffer(t *testing.T) {
	w, _ := flooded(t, 0)
	assert.NoError(t, w.debug.open())
	call := w.Exec(audit.Origin{}, []string{"sh"}, 2)
	_, err := unix.Write(w.debug.writeFD, []byte(strings.Repeat(" ", cap(w.debug.buffer))+entryStart+"a.go:1] [ 2: 2] Syscall 101: denied by seccomp"+messageEnd))
	assert.NoError(t, err)
	w.debug.fill()
	assert.Equal(t, "the denied calls", len(w.Settle(call)), 1)
}
