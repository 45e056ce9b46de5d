package shim

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/log"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/gvisor"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/reaper"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/shim/internal/trace"
	"github.com/bellglass/bellglass/spec"
)

// moment is how long a sandbox usually takes, at most, to die.
const moment = 200 * time.Millisecond

// sandbox is one gVisor instance. Its containers share its limits, and the
// config and profile that were read when the first of them was created.
type sandbox struct {
	id      string
	isPod   bool
	config  *profiles.Config
	profile *profiles.Profile
	// profileLimits tell the profile's limits from the caller's.
	profileLimits profiles.Limits
	hostname      string
	// origin names the sandbox in records that belong to no one call.
	origin  audit.Origin
	watcher *trace.Watcher
	runtime *runsc.Runtime
	// checkRunsc fails if runsc is too old.
	checkRunsc func() error
	makeCgroup cgroupMaker
	// cgroup is nil where the config accepts unenforced limits.
	cgroup      hostCgroup
	cgroupError error
	crashLog    *runsc.MemoryFile
	process     *reaper.Child
	egress      sandboxEgress
	ports       sandboxPorts
	live        sandboxLive
	// createTook is the time that its first container's create took.
	createTook time.Duration
	// undo is armed by the first container's create, and run by its release.
	undo undo

	// alive ends with gVisor's process. status and failure are set by then.
	alive   context.Context
	end     context.CancelFunc
	status  int
	failure string
	// killed is set when the shim itself ends the sandbox.
	killed atomic.Bool
	// doom is set before that, unless a client asked for it.
	doom   atomic.Pointer[wire.Outcome]
	memory *memoryGuard

	// pausing is held to change paused, and shared to signal. deferred holds
	// the signals that wait for a resume, since runsc refuses them meanwhile.
	pausing  sync.RWMutex
	paused   atomic.Bool
	deferred chan func(context.Context) error

	// still is held while its files are saved, and shared to start any other exec.
	still sync.RWMutex

	mu     sync.Mutex // guards the rest
	limits spec.Limits
	pod    spec.Pod
	uids   map[uint32]bool
	// containers are those that have been created, and not yet released.
	containers      map[*container]bool
	kernelKillsSeen uint64
}

// newSandbox finds runsc, and makes nothing on the host.
func newSandbox(ctx context.Context, r spec.Request, settings []byte, root audit.Origin, makeCgroup cgroupMaker) (*sandbox, error) {
	config := r.Config
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	path, err := gvisor.Find(config.Runsc.Path, filepath.Dir(self))
	if err != nil {
		return nil, err
	}
	s := &sandbox{
		id: r.ID, isPod: spec.RoleOf(r.Spec) == spec.Pause, config: config, profile: r.Profile,
		profileLimits: profileLimits(config, r.Profile, settings), makeCgroup: makeCgroup,
		uids: map[uint32]bool{}, containers: map[*container]bool{}, deferred: make(chan func(context.Context) error, maxDeferred),
		runtime: &runsc.Runtime{Path: path, Dir: workDir(r.Bundle), Platform: string(config.Runsc.Platform)},
	}
	if s.origin = root; s.isPod {
		s.origin.Container = ""
	}
	s.alive, s.end = context.WithCancel(context.Background())
	// This overlaps the create, which runs none of the workload.
	s.checkRunsc = sync.OnceValue(func() error { return s.runtime.Check(context.WithoutCancel(ctx)) })
	go s.checkRunsc() //nolint:errcheck // the create reads it
	return s, nil
}

func (s *sandbox) isAlive() bool { return s.alive.Err() == nil }

// endsSoon covers the moment between a sandbox's death and our learning of it.
// That can be long, since its sockets close before its memory is given back.
func (s *sandbox) endsSoon() bool {
	return s.endsWithin(moment) || !isLive(s.process.Pid) && s.endsWithin(10*time.Second)
}

func (s *sandbox) endsWithin(limit time.Duration) bool {
	select {
	case <-s.alive.Done():
		return true
	case <-time.After(limit):
		return false
	}
}

// watch waits for gVisor's process, whose status is that of the first
// container unless gVisor itself failed.
func (s *sandbox) watch() {
	defer s.end()
	exit := <-s.process.Exited
	s.live.claims.End()
	s.status = exit.Code()
	s.kernelKills()
	// A Go program that crashes exits with 2, as any workload may.
	if report := bytes.TrimSpace(s.crashLog.Head()); s.status == 2 && len(report) > 0 {
		line, _, _ := bytes.Cut(report, []byte("\n"))
		s.status, s.failure = wire.StatusCrashed, "gVisor crashed: "+safetext.Line(string(line))
	} else if exit.Signaled() && !s.killed.Load() {
		s.failure = "the sandbox was ended from outside (" + exit.Signal().String() + ")"
	}
}

// kill ends the sandbox without its help, so also when it is paused or frozen.
func (s *sandbox) kill() {
	s.killed.Store(true)
	s.process.Kill()
	if s.cgroup == nil {
		return
	}
	go func() {
		if !s.endsWithin(moment) {
			s.cgroup.Kill()
		}
	}()
}

// killBecause is kill for a reason of the shim's own.
func (s *sandbox) killBecause(why wire.Outcome) {
	if s.isAlive() {
		s.doom.CompareAndSwap(nil, &why)
	}
	s.kill()
}

// killIfStuck ends a sandbox that did not answer a call which had to succeed.
func (s *sandbox) killIfStuck(err error) error {
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	log.L.WithError(err).Warn("ending the whole sandbox")
	s.killBecause(unresponsive)
	return nil
}
