package runsc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/gvisor"
)

// created is the part of runsc's state that decides what a start has to do.
type created struct {
	Status   specs.ContainerState
	GoferPid int
	Spec     struct {
		Hooks   specs.Hooks
		Process struct{ OOMScoreAdj *int }
	}
	Sandbox struct {
		Pid       int
		CPULimits *struct{}
	}
}

// loopback is the network that runsc gives a sandbox which has none. Masks are in base64.
const loopback = `{"LoopbackLinks": [{
	"Name": "lo",
	"Addresses": [{"Address": "127.0.0.1", "PrefixLen": 8}, {"Address": "::1", "PrefixLen": 128}],
	"Routes": [
		{"Destination": {"IP": "127.0.0.0", "Mask": "/wAAAA=="}},
		{"Destination": {"IP": "::1", "Mask": "/////////////////////w=="}}
	]
}]}`

// canStartDirectly is false with a network, which runsc has to copy from the host.
func (r *Runtime) canStartDirectly() bool { return !r.Networked && gvisor.IsShipped(r.Path) }

// StartAlone is Start for a container that has its sandbox to itself. Where
// runsc would only make two calls and note that it has, the shim does that.
func (r *Runtime) StartAlone(ctx context.Context, id string, stdio Stdio) error {
	return r.launchAlone(ctx, id, func() error { return r.Start(ctx, id, stdio) }, func(control *Control) error {
		return call(ctx, "start", bootTimeout, func(context.Context) error {
			_, err := ask[struct{}](control, "StartRoot", id)
			return err
		})
	})
}

// launchAlone starts or restores a container directly, where runsc would do nothing else.
func (r *Runtime) launchAlone(ctx context.Context, id string, byRunsc func() error, directly func(*Control) error) error {
	if !r.owesDebug && !r.canStartDirectly() {
		return byRunsc()
	}
	control, err := r.prepareStart(ctx, id)
	if errors.Is(err, context.DeadlineExceeded) {
		return err
	} else if err != nil {
		return cmp.Or(byRunsc(), err) // the boot has failed, and runsc knows best why
	}
	defer control.Close()
	path := filepath.Join(r.Dir, "state", id+"_sandbox:"+id+".state")
	content, err := os.ReadFile(path)
	var state created
	if err != nil || json.Unmarshal(content, &state) != nil ||
		state.Status != specs.StateCreated || len(state.Spec.Hooks.Poststart) > 0 || state.Sandbox.CPULimits != nil {
		return byRunsc()
	}
	if err = state.adjustOOMScores(); err == nil {
		err = directly(control)
	}
	if err != nil {
		return err
	}
	return markRunning(path, content)
}

// prepareStart waits for gVisor to boot, and makes the calls that come before a start.
func (r *Runtime) prepareStart(ctx context.Context, id string) (*Control, error) {
	const debugLevel = 2
	control, err := r.Control(ctx, id)
	if err != nil {
		return nil, err
	}
	control.patience = bootTimeout
	if _, err = ask[struct{}](control, "SetNetworkArgs", json.RawMessage(loopback)); err == nil && r.owesDebug {
		_, err = invoke[int](control, "Logging.Change", struct {
			SetLevel bool
			Level    int
		}{true, debugLevel})
	}
	if err != nil {
		control.Close()
	}
	return control, err
}

func markRunning(path string, content []byte) error {
	var state map[string]json.RawMessage
	if err := json.Unmarshal(content, &state); err != nil {
		return err
	}
	state["status"] = json.RawMessage(strconv.Quote(string(specs.StateRunning)))
	content, err := json.Marshal(state)
	if err != nil {
		return err
	}
	// Not renameio, which syncs: this need not outlive the machine.
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (c created) adjustOOMScores() error {
	score := c.Spec.Process.OOMScoreAdj
	if score == nil {
		return nil
	}
	for _, pid := range []int{c.Sandbox.Pid, c.GoferPid} {
		if err := os.WriteFile("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", []byte(strconv.Itoa(*score)), 0); err != nil {
			return err
		}
	}
	return nil
}
