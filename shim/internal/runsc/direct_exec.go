package runsc

import (
	"context"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/reaper"
)

// execCall is what `runsc exec` sends. gVisor ignores a field that it does not
// know, and what is missing defaults to root with every capability. So only the
// shipped version, with which the tests prove each field, is ever sent this.
// The syscall filter and the rlimits are the container's, and gVisor adds them.
type execCall struct {
	ContainerID     string
	Args            []string `json:"argv"`
	Env             []string `json:"envv"`
	Dir             string   `json:"wd"`
	KUID, KGID      uint32
	ExtraKGIDs      []uint32
	NoNewPrivileges bool
	// Capabilities has five empty sets. With null, they would be full.
	Capabilities struct{}
	SupportTTYs  bool
	GuestFDs     [3]int
}

// execDirectly does the work of an attached `runsc exec` over the control socket.
func (r *Runtime) execDirectly(ctx context.Context, id string, o ExecOptions) (*Process, error) {
	control, err := r.Control(ctx, o.Sandbox)
	if err != nil {
		return nil, err
	}
	// A process may have started even if the caller has given up, so ctx does not end the call.
	keepOpen := context.AfterFunc(o.Lifetime, control.Close)
	hangUp := func() {
		keepOpen()
		control.Close()
	}
	p := o.Process
	control.patience = bootTimeout
	control.enclose(o.Stdio[:]...)
	pid, err := ask[int32](control, "ExecuteAsync", execCall{
		ContainerID: id, Args: p.Args, Env: p.Env, Dir: p.Cwd, KUID: p.User.UID, KGID: p.User.GID, ExtraKGIDs: p.User.AdditionalGids,
		NoNewPrivileges: true, SupportTTYs: true, GuestFDs: [3]int{0, 1, 2},
	})
	if err != nil {
		hangUp()
		return nil, err
	}
	exited := make(chan reaper.Exit, 1)
	go func() {
		defer hangUp()
		exited <- exitWith(control.await(id, pid))
	}()
	return &Process{HostPid: o.SandboxPid, GuestPid: int(pid), Exited: exited}, nil
}

// await returns an exec's status as runsc would, which has one of its own for a lost sandbox.
func (c *Control) await(container string, pid int32) int {
	c.patience = 0
	status, err := ask[unix.WaitStatus](c, "WaitPID", struct {
		CID string
		PID int32
	}{container, pid})
	if err != nil {
		return wire.StatusNotStarted
	}
	return reaper.Exit{WaitStatus: status}.Code()
}

func exitWith(code int) reaper.Exit {
	return reaper.Exit{WaitStatus: unix.WaitStatus(uint8(code)) << 8}
}
