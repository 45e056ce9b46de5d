package shim

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/log"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/cgroup"
	"github.com/bellglass/bellglass/internal/gvisor"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/userns"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/reaper"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/shim/internal/trace"
	"github.com/bellglass/bellglass/spec"
)

// maxUIDs bounds how far a sandbox can raise its host pids limit by running
// under ever more uids.
const maxUIDs = 8

// moment is how long a sandbox usually takes, at most, to die.
const moment = 200 * time.Millisecond

// sandbox is one gVisor instance. Its containers share its config, profile
// and limits, which are fixed when the first of them is created.
type sandbox struct {
	id        string
	isPod     bool
	config    *profiles.Config
	profile   *profiles.Profile
	ownLimits profiles.Limits
	hostname  string
	// origin names the sandbox in records that belong to no one call.
	origin audit.Origin
	// watcher is nil where there is no audit log.
	watcher *trace.Watcher
	runtime *runsc.Runtime
	// cgroup is nil where the config accepts unenforced limits.
	cgroup   *cgroup.Cgroup
	oomWatch io.Closer
	crashLog *runsc.MemoryFile
	process  *reaper.Child
	egress   sandboxEgress

	// alive ends with gVisor's process. status and failure are set by then.
	alive   context.Context
	end     context.CancelFunc
	status  int
	failure string
	// killed is set when the shim itself ends the sandbox.
	killed atomic.Bool

	// pausing is held to change paused, and shared to signal. deferred holds
	// the signals that wait for a resume, since runsc refuses them meanwhile.
	pausing  sync.RWMutex
	paused   atomic.Bool
	deferred chan func(context.Context) error

	mu                    sync.Mutex // guards the rest
	limits                spec.Limits
	uids                  map[uint32]bool
	oomCount, oomReported uint64
}

// newSandbox finds runsc. Nothing runs yet; close undoes all later steps.
func newSandbox(r spec.Request, settings []byte, root audit.Origin) (*sandbox, error) {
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
		ownLimits: ownLimits(config, r.Profile, settings),
		uids:      map[uint32]bool{}, deferred: make(chan func(context.Context) error, maxDeferred),
		runtime: &runsc.Runtime{Path: path, Dir: workDir(r.Bundle), Platform: string(config.Runsc.Platform)},
	}
	if s.origin = root; s.isPod {
		s.origin.Container = ""
	}
	s.alive, s.end = context.WithCancel(context.Background())
	s.crashLog, err = runsc.NewMemoryFile()
	return s, err
}

// observe gets ready to record what happens inside.
func (s *sandbox) observe(root *container) (err error) {
	if root.trail != nil {
		s.watcher, err = trace.Watch(s.runtime.Dir, s.origin, s.profile.Audit.Syscalls != profiles.RecordNone, root.trail.write)
	}
	return err
}

// peak is what the sandbox has used so far, if a cgroup counts that.
func (s *sandbox) peak() *audit.Peak {
	if s.cgroup == nil {
		return nil
	}
	memory, cpu := s.cgroup.Peak()
	return &audit.Peak{MemoryBytes: memory, CPUMillis: cpu.Milliseconds()}
}

// confine makes the sandbox's cgroup, and points the root's spec at it.
func (s *sandbox) confine(ctx context.Context, root *container) error {
	linux := root.hardened.Spec.Linux
	s.hostname, s.limits = root.hardened.Spec.Hostname, root.hardened.Limits
	var err error
	// With no path, the root cgroup exists already, and so gets a new child.
	s.cgroup, err = cgroup.Create(ctx, cmp.Or(linux.CgroupsPath, "/"), linux.Resources, func(path string) error {
		root.record.Cgroup = path
		return root.record.save()
	})
	if err != nil {
		s.cgroup, root.record.Cgroup = nil, ""
		if !userns.Inside() {
			return fmt.Errorf("cannot enforce the limits: %w", err)
		}
		if !s.config.AcceptUnenforcedLimits {
			return root.hardened.Refusal(wire.RuleLimits, "rootless containerd has no cgroup here to limit memory and CPU ("+err.Error()+")",
				"use cgroup v2 with systemd's delegation, or set accept_unenforced_limits = true in ~/.config/bellglass/config.toml")
		}
		s.runtime.NoCgroup, linux.CgroupsPath = true, ""
		return nil
	}
	linux.CgroupsPath, s.runtime.Entrance = s.cgroup.Path(), s.cgroup.Entrance()
	if !s.isPod {
		// Without the watch an OOM kill is still reported, at the next exit.
		if s.oomWatch, err = s.cgroup.WatchOOM(root.reportOOM); err != nil {
			log.G(ctx).Warn(err)
		}
	}
	return nil
}

// admit makes room on the host for a uid: each has its own RLIMIT_NPROC.
func (s *sandbox) admit(uid uint32) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cgroup == nil || s.uids[uid] || len(s.uids) == maxUIDs {
		return nil
	}
	if s.uids[uid] = true; len(s.uids) == 1 {
		return nil
	}
	return s.cgroup.Update(&specs.LinuxResources{Pids: &specs.LinuxPids{Limit: new(s.limits.HostTasks(len(s.uids)))}})
}

func (s *sandbox) currentLimits() spec.Limits {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limits
}

func (s *sandbox) oomKills() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cgroup != nil {
		// Kept, since a pod's containers may ask after the cgroup has gone.
		s.oomCount = max(s.oomCount, s.cgroup.OOMKills())
	}
	return s.oomCount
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
	s.status = exit.Code()
	s.oomKills()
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

// killIfStuck ends a sandbox that did not answer a call which had to succeed.
func (s *sandbox) killIfStuck(err error) error {
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	log.L.WithError(err).Warn("ending the whole sandbox")
	s.kill()
	return nil
}

// close removes what is left of the sandbox on the host.
func (s *sandbox) close() error {
	if s.process != nil {
		s.process.Kill()
	}
	s.egress.close()
	if s.oomWatch != nil {
		_ = s.oomWatch.Close()
	}
	s.watcher.Close()
	_ = s.crashLog.Close()
	if s.cgroup == nil {
		return nil
	}
	return s.cgroup.Close()
}
