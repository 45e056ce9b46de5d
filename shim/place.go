package shim

import (
	"cmp"
	"context"
	"fmt"

	task "github.com/containerd/containerd/api/runtime/task/v3"

	"github.com/bellglass/bellglass/internal/userns"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/catalog"
	"github.com/bellglass/bellglass/spec"
)

// place decides which sandbox a container runs in, and so under which profile
// and with which audit log. It completes request.
func (s *service) place(ctx context.Context, c *container, r *task.CreateTaskRequest, request *spec.Request) (err error) {
	caller := request.Caller()
	c.init.origin, c.image = originOf(ctx, r.ID, request.Spec, caller), caller.Image
	options, unknownOptions := readOptions(r.ID, r.Options)
	box := s.sandbox
	if box != nil {
		request.Config, c.init.origin.Sandbox = box.config, box.id
		c.init.origin.Trace = cmp.Or(c.init.origin.Trace, box.origin.Trace)
	} else {
		if request.Config, err = profiles.FindConfig(options.GetConfigPath(), userns.Rootless()); err != nil {
			return cmp.Or(unknownOptions, err)
		}
		s.trail.close() // that of a refused create
		if s.trail, err = openTrail(r.ID, request.Config.Audit); err != nil {
			return err
		}
	}
	c.trail = s.trail

	isMember := spec.RoleOf(request.Spec) == spec.PodMember
	switch {
	case r.Checkpoint != "" || r.ParentCheckpoint != "":
		return refusal(r.ID, "a restore from a checkpoint was requested", "start the container afresh")
	case box == nil && !isMember:
		if unknownOptions != nil {
			return unknownOptions
		}
		if request.Profile, err = spec.SelectProfile(*request, options.ConfigBody); err != nil {
			return err
		}
		if err := s.findImage(c, request); err != nil {
			return err
		}
		c.sandbox, err = newSandbox(ctx, *request, options.ConfigBody, c.init.origin, s.makeCgroup)
		c.init.isSandbox = err == nil
		return err
	case box == nil || !box.isPod || !box.isAlive() || !isMember || spec.SandboxID(request.Spec) != box.id:
		return refusal(r.ID, "its pod's sandbox is not running under this shim", "start the pod again")
	}
	c.sandbox, request.Profile = box, box.profile
	request.Sandbox = &spec.Sandbox{Pid: box.process.Pid, Hostname: box.hostname, Limits: box.currentLimits(), Egress: box.egress.policy}
	request.Sandbox.Pod = box.currentPod()
	return nil
}

// findImage asks containerd, for a policy server, what only a pod's spec says.
func (s *service) findImage(c *container, request *spec.Request) error {
	if request.Config.Validator.URL == "" || c.image != "" || spec.RoleOf(request.Spec) != spec.Standalone {
		return nil
	}
	var known bool
	if c.image, known = (catalog.Catalog{Address: s.containerd, Namespace: c.init.origin.Namespace, Container: c.id}).Image(); known {
		return nil
	}
	return &spec.Refusal{Subject: fmt.Sprintf("container %q", c.id), Reasons: []wire.Denial{{
		Rule: wire.RuleValidator, Cause: "the policy server gave no decision: containerd does not say which image to ask it about", Hint: "try again",
	}}}
}
