//go:build e2e

package soak

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/harness"
)

const (
	snapshotStore = "/var/lib/bellglass/snapshots/v1/default"
	fillScratch   = `for dir in /tmp ~ /var/tmp; do mkdir $dir/tree; for n in $(seq 20); do echo $dir $n >$dir/tree/$n; done; done; cp /bin/sh ~/tree`
	sumScratch    = `cat /tmp/tree/* ~/tree/* /var/tmp/tree/* | md5sum`
	// nobodyIsStopped waits until what a save has stopped runs again.
	nobodyIsStopped = `while grep -qs '^State:.T' /proc/[0-9]*/status; do sleep 0.05; done; `
)

// snapshotRig has a sandbox with known files, and an older snapshot of it.
type snapshotRig struct {
	*rig
	sum string
}

func (s *snapshotRig) bellglass(args ...string) harness.Result { return s.Run("bellglass", args...) }

func (s *snapshotRig) wantFiles(what string, result harness.Result) {
	s.t.Helper()
	if s.check(result.Failure()); result.Stdout != s.sum {
		s.check(fmt.Errorf("%s has other files: %v", what, result))
	}
}

// A snapshotFault strikes a client's call, or what serves it.
type snapshotFault func(s *snapshotRig, call *harness.Command, ended context.Context)

var snapshotFaults = []struct {
	name   string
	strike snapshotFault
	// spares is set if the saved sandbox must live on.
	spares bool
}{
	{"client killed", func(_ *snapshotRig, call *harness.Command, _ context.Context) { _ = call.Process.Kill() }, true},
	{"containerd killed", func(s *snapshotRig, _ *harness.Command, _ context.Context) {
		s.Containerd.Kill()
		s.check(s.StartContainerd())
	}, true},
	{"shim killed", func(s *snapshotRig, _ *harness.Command, ended context.Context) { s.signal(ended, "KILL", isShim) }, false},
	{"sandbox killed", func(s *snapshotRig, _ *harness.Command, ended context.Context) { s.signal(ended, "KILL", isSandbox) }, false},
}

// Whatever a call leaves under the name "made" has all the files, or is no
// sandbox that its caller was told of.
func TestSnapshotsUnderKills(t *testing.T) {
	t.Parallel()
	s := &snapshotRig{rig: newRig(t)}
	s.bellglass("start", "--name=source", harness.BusyboxImage, "sleep", "86400").OK(t)
	s.sum = s.bellglass("exec", "source", "sh", "-ec", fillScratch+"; "+sumScratch).OK(t) + "\n"
	s.bellglass("snapshot", "save", "source", "older").OK(t)

	turn := s.random.IntN(len(snapshotFaults))
	for _, args := range [][]string{{"snapshot", "save", "source", "made"}, {"fork", "--name=made", "source"}, {"start", "--name=made", "--from=older"}} {
		span := s.strikeSnapshot(args, 0, func(*snapshotRig, *harness.Command, context.Context) {}, true)
		for round := range *strikes {
			fault := snapshotFaults[turn%len(snapshotFaults)]
			delay := time.Duration((float64(round) + s.random.Float64()) / float64(*strikes) * float64(span))
			t.Logf("%s: %s after %v", args[0], fault.name, delay)
			s.strikeSnapshot(args, delay, fault.strike, fault.spares)
			turn++
		}
	}

	s.wantFiles("the older snapshot", s.bellglass("run", "--from=older", "sh", "-ec", sumScratch))
	s.bellglass("rm", "source").OK(t)
	s.bellglass("snapshot", "rm", "older").OK(t)
	s.Run("ls", "-A", snapshotStore).Prints(t, "")
	if leases := s.Run("ctr", "leases", "ls", "-q").OK(t); strings.Contains(leases, "bellglass") {
		t.Errorf("images are still held:\n%s", leases)
	}
	s.wantWorking()
	s.check(s.AwaitNoLeaks())
}

func (s *snapshotRig) strikeSnapshot(args []string, delay time.Duration, strike snapshotFault, spares bool) time.Duration {
	s.t.Helper()
	call := s.Command("bellglass", args...)
	call.Timeout = patience
	s.check(call.Start())
	ended, end := context.WithCancel(context.Background())
	var result harness.Result
	go func() {
		defer end()
		result = call.Wait()
	}()
	time.Sleep(delay)
	strike(s, call, ended)
	<-ended.Done()
	s.check(result.Err)

	if args[0] == "snapshot" {
		if listed := strings.Contains(s.bellglass("snapshot", "ls", "-q").OK(s.t), "made"); listed || result.Status == 0 {
			s.wantFiles("the new snapshot", s.bellglass("run", "--from=made", "sh", "-ec", sumScratch))
			s.bellglass("snapshot", "rm", "made").OK(s.t)
		}
	} else {
		if result.Status == 0 && spares {
			s.wantFiles("the new sandbox", s.bellglass("exec", "made", "sh", "-ec", sumScratch))
		}
		s.forget("made")
	}
	if spares {
		s.wantFiles("the saved sandbox", s.bellglass("exec", "--timeout=1m", "source", "sh", "-ec", nobodyIsStopped+sumScratch))
	} else {
		s.forget("source")
		s.bellglass("start", "--name=source", "--from=older", "sleep", "86400").OK(s.t)
	}
	return result.Took
}

// forget removes a sandbox, if there is one.
func (s *snapshotRig) forget(id string) {
	s.t.Helper()
	s.check(harness.Await(patience, func() error {
		if result := s.bellglass("rm", id); !strings.Contains(result.Stderr, "there is no sandbox") {
			return result.Failure()
		}
		return nil
	}))
}
