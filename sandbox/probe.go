package sandbox

import (
	"context"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// Probe is a run of bellglass-probe, the program with which 'bellglass verify'
// tries each control from inside.
type Probe struct {
	// Args follow the program's name.
	Args []string
	// Runtime, if not empty, is a containerd runtime to try in place of bellglass,
	// for comparison. Another runtime applies no profile.
	Runtime string
	// Shim, if not empty, is the path of a bellglass shim to use in place of the
	// installed one. The probe is then the one beside it.
	Shim string
	// Inspect, if not nil, is called before anything runs, with the container's
	// folder and the spec that the runtime was given, or with why they cannot be read.
	Inspect func(bundle string, given *specs.Spec, err error)
}

// RunProbe is [Client.Run] for the probe. Without options.Image, the container
// holds nothing else.
func (c *Client) RunProbe(ctx context.Context, options Options, probe Probe) (Result, error) {
	request, err := c.request(options, guest{program: wire.Probe})
	if err != nil {
		return newResult("", nil, task.End{}, err)
	}
	request.Runtime, request.Shim = probe.Runtime, probe.Shim
	request.Args = append([]string{wire.Probe.Inside()}, probe.Args...)
	box, err := c.create(ctx, request, options.Volumes)
	if err != nil {
		return newResult("", nil, task.End{}, err)
	}
	return runOnce(ctx, box, Command{}, func(pid uint32) {
		if probe.Inspect != nil {
			probe.Inspect(box.Bundle(pid))
		}
	})
}
