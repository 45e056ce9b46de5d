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
	params := &bootstrap.BootstrapParams{}
	current := proto.Unmarshal(input, params) == nil && params.InstanceID == call.id && params.Namespace == call.namespace
	if !current {
		params.Reset()
	}
	address, err := serve(call, params.GetSocketDir())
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

// serve returns the address of the shim for the bundle in the working folder:
// its pod's if that runs, else a new one.
func serve(call invocation, socketDir string) (string, error) {
	ctx := namespaces.WithNamespace(context.Background(), call.namespace)
	socketDir = cmp.Or(socketDir, filepath.Join(defaults.DefaultStateDir, "s"))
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
	if err := spawn(call, address); err != nil {
		_ = containerd.RemoveSocket(address) // it may not have been made
		return "", err
	}
	return address, nil
}

func spawn(call invocation, address string) error {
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
