package shim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	bootstrap "github.com/containerd/containerd/api/runtime/bootstrap/v1"
	"github.com/containerd/containerd/v2/defaults"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	containerd "github.com/containerd/containerd/v2/pkg/shim"
	"google.golang.org/protobuf/proto"

	"github.com/bellglass/bellglass/spec"
)

const (
	// addressFile, in the bundle, names the shim's socket. containerd 1.7 finds
	// the shim by it after a restart.
	addressFile  = "address"
	maxHandshake = 10 << 20
)

// handshake answers `start`. Since 2.3, containerd sends a protobuf that
// repeats the ID, and reads one. Before, it sent only runtime options and read
// JSON; those daemons get version 2 of the task API, which all of them speak.
func handshake(call invocation, stdin io.Reader, stdout io.Writer) error {
	input, err := io.ReadAll(io.LimitReader(stdin, maxHandshake))
	if err != nil {
		return err
	}
	params, current := call.complete(input)
	if call.id == "" || call.namespace == "" {
		return errors.New("start needs a container's ID and namespace, in -id and -namespace or on standard input")
	}
	address, err := serve(call, params)
	if err != nil {
		return err
	}
	result := &bootstrap.BootstrapResult{Version: 2, Address: address, Protocol: "ttrpc"}
	if !current {
		return json.NewEncoder(stdout).Encode(result)
	}
	result.Version = 3
	answer, err := proto.Marshal(result)
	if err != nil {
		return err
	}
	_, err = stdout.Write(answer)
	return err
}

// complete reads the protobuf, if input is one, and takes from it what the flags
// leave out: containerd means to drop them.
func (call *invocation) complete(input []byte) (params *bootstrap.BootstrapParams, current bool) {
	params = &bootstrap.BootstrapParams{}
	if proto.Unmarshal(input, params) != nil || params.InstanceID == "" || params.Namespace == "" ||
		params.InstanceID != cmp.Or(call.id, params.InstanceID) || params.Namespace != cmp.Or(call.namespace, params.Namespace) {
		return nil, false
	}
	if call.id == "" && params.ContainerdGrpcAddress == "" { // runtime options can look like the first two fields
		return nil, false
	}
	call.id, call.namespace, call.address = params.InstanceID, params.Namespace, cmp.Or(call.address, params.ContainerdGrpcAddress)
	return params, true
}

// serve returns the address of the shim for the bundle in the working folder:
// its pod's if that runs, else a new one.
func serve(call invocation, params *bootstrap.BootstrapParams) (string, error) {
	ctx := namespaces.WithNamespace(context.Background(), call.namespace)
	socketDir := cmp.Or(params.GetSocketDir(), filepath.Join(defaults.DefaultStateDir, "s"))
	// A spec that cannot be read gets a shim of its own, whose Create says why.
	if s, err := readSpec("."); err == nil && spec.RoleOf(s) == spec.PodMember {
		address, err := socketAddress(ctx, socketDir, call.address, spec.SandboxID(s))
		if err == nil && containerd.CanConnect(address) {
			return address, os.WriteFile(addressFile, []byte(address), 0o600)
		}
	}
	address, err := socketAddress(ctx, socketDir, call.address, call.id)
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(addressFile, []byte(address), 0o600); err != nil {
		return "", err
	}
	// A shim that still answers here belongs to a deleted task and is on its way out.
	if err := containerd.RemoveSocket(address); err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	if err := spawn(call, address, params.GetContainerdTtrpcAddress()); err != nil {
		_ = containerd.RemoveSocket(address) // it may not have been made
		return "", err
	}
	return address, nil
}

func spawn(call invocation, address, eventsAddress string) error {
	listener, err := containerd.NewSocket(address)
	if err != nil {
		return fmt.Errorf("make the shim's socket: %w", err)
	}
	socket, err := listener.File()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, "-namespace", call.namespace, "-id", call.id, "-address", call.address)
	if call.debug {
		cmd.Args = append(cmd.Args, "-debug")
	}
	if eventsAddress != "" {
		cmd.Env = append(os.Environ(), "TTRPC_ADDRESS="+eventsAddress)
	}
	cmd.ExtraFiles = []*os.File{socket}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := containerd.AdjustOOMScore(cmd.Process.Pid); err != nil {
		return errors.Join(err, cmd.Process.Kill())
	}
	return nil
}
