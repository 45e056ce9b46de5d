package shim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/opencontainers/runtime-spec/specs-go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bellglass/bellglass/internal/cgroup"
	"github.com/bellglass/bellglass/internal/userns"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/memory"
	"github.com/bellglass/bellglass/spec"
)

// maxUIDs bounds how far a sandbox can raise its host pids limit by running
// under ever more uids.
const maxUIDs = 8

// hostCgroup is a cgroup.Cgroup, which only root can make.
type hostCgroup interface {
	Path() string
	Entrance() *os.File
	Join(pid int) error
	Update(*specs.LinuxResources) error
	Stats() (proto.Message, error)
	Peak() (memory int64, cpu time.Duration)
	OOMKills() uint64
	Guard(wake func()) (io.Closer, error)
	memory.Lender
	DropOOMProtection()
	Kill()
	Close() error
}

// cgroupMaker is cgroup.Create.
type cgroupMaker func(ctx context.Context, cgroupsPath string, record func(path string) error) (hostCgroup, error)

func makeCgroup(ctx context.Context, cgroupsPath string, record func(path string) error) (hostCgroup, error) {
	return cgroup.Create(ctx, cgroupsPath, record)
}

// profileLimits are a profile's limits before the runtime options' settings.
// Any other amount was chosen by the caller.
func profileLimits(config *profiles.Config, profile *profiles.Profile, settings []byte) profiles.Limits {
	if len(settings) > 0 {
		if base, err := config.Profile(profile.Name); err == nil {
			return base.Limits
		}
		return profiles.Limits{} // a client's own file
	}
	return profile.Limits
}

// reserveCgroup makes an empty cgroup, and returns the path for the spec: only
// now is that known, since systemd may choose it. A failure waits for confine,
// so that the rules' refusals come first.
func (s *sandbox) reserveCgroup(ctx context.Context, asked string, r *record) string {
	// With no path, the root cgroup exists already, and so gets a new child.
	made, err := s.makeCgroup(ctx, cmp.Or(asked, "/"), func(path string) error {
		r.Cgroup = path
		return r.save()
	})
	if s.cgroupError = err; err != nil {
		return ""
	}
	s.cgroup = made
	s.undo.arm(made.Close)
	return made.Path()
}

// confine sets the limits of the sandbox whose first container c is.
func (c *container) confine(context.Context) error {
	box := c.sandbox
	box.hostname, box.limits = c.hardened.Spec.Hostname, c.hardened.Limits
	err := box.cgroupError
	if err == nil {
		err = box.cgroup.Update(c.hardened.Spec.Linux.Resources)
	}
	switch {
	case err == nil:
		box.runtime.Entrance = box.cgroup.Entrance()
		return nil
	case !userns.Inside():
		return because("cannot enforce the limits", err)
	case !box.config.AcceptUnenforcedLimits:
		return c.hardened.Refusal(wire.RuleLimits, "containerd runs in a user namespace, and has no cgroup there to limit memory and CPU ("+err.Error()+")",
			"use cgroup v2 with systemd's delegation, or set accept_unenforced_limits = true in "+box.config.Place(userns.Rootless()))
	}
	box.runtime.NoCgroup, c.record.Cgroup = true, ""
	if unused := box.cgroup; unused != nil {
		// At once, since the record no longer names it.
		box.cgroup = nil
		return unused.Close()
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

// Update changes a sandbox's limits, within its profile's ceilings.
func (s *service) Update(ctx context.Context, r *task.UpdateTaskRequest) (*emptypb.Empty, error) {
	c, err := s.container(r.ID)
	if err != nil {
		return nil, err
	}
	if taken, err := c.takeSave(ctx, r.Resources); taken {
		return empty, err
	}
	if taken, err := c.changeEgress(ctx, r.Resources); taken {
		return empty, err
	}
	if taken, err := s.moveDeadline(c, r.Resources); taken {
		return empty, err
	}
	var asked specs.LinuxResources
	if err := json.Unmarshal(r.Resources.GetValue(), &asked); err != nil {
		return nil, fmt.Errorf("the new limits are not valid: %w", err)
	}
	if c.sandbox.isPod {
		err = s.resize(c, &asked)
	} else {
		err = c.update(&asked)
	}
	if refused, ok := errors.AsType[*spec.Refusal](err); ok {
		counts.Refused(refused.Reasons)
	}
	return empty, err
}

func (c *container) update(asked *specs.LinuxResources) error {
	box := c.sandbox
	box.mu.Lock()
	defer box.mu.Unlock()
	limits, resources, err := c.hardened.HardenUpdate(box.limits, asked)
	if err != nil {
		return err
	}
	if box.cgroup == nil {
		return wrongState("", "the sandbox has no cgroup, so its limits cannot change")
	}
	if err := box.cgroup.Update(resources); err != nil {
		return err
	}
	box.limits = limits
	return nil
}
