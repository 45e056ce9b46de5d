package shim

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	bootstrap "github.com/containerd/containerd/api/runtime/bootstrap/v1"
	"github.com/containerd/containerd/api/types"
	containerd "github.com/containerd/containerd/v2/pkg/shim"
	"github.com/containerd/log"
	"github.com/containerd/typeurl/v2"
	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/opencontainers/runtime-spec/specs-go/features"

	"github.com/bellglass/bellglass/internal/version"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/reaper"
)

// manager answers the calls that containerd makes by running the program.
type manager struct{}

func (manager) Name() string { return wire.Runtime }

func (manager) Start(context.Context, *bootstrap.BootstrapParams) (*bootstrap.BootstrapResult, error) {
	// Main answers start, unless it has flags that Main does not know.
	return nil, errors.New("containerd passed flags that this bellglass does not know; upgrade bellglass")
}

// Stop cleans up from the bundle alone, after the shim has gone.
func (manager) Stop(ctx context.Context, id string) (containerd.StopStatus, error) {
	reaper.Run()
	bundle, err := os.Getwd()
	if err != nil {
		return containerd.StopStatus{}, err
	}
	status := containerd.StopStatus{ExitStatus: wire.StatusKilled, ExitedAt: time.Now()}
	r, err := loadRecord(bundle)
	if err == nil {
		status.Pid = r.Pid
		r.countShimDeath()
		if r.Exit != nil {
			status.ExitStatus, status.ExitedAt = r.Exit.Status, r.Exit.At
		}
		if r.Exit == nil && r.Audit != nil {
			// First, since the cleanup can outlast containerd's patience.
			err = r.Audit.recordShimDeath()
		}
		err = errors.Join(err, r.destroy(ctx, cmp.Or(id, filepath.Base(bundle))))
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		log.G(ctx).WithError(err).Warn("cannot clean up the sandbox")
	}
	// A pod's other containers may still use the socket.
	if address, err := containerd.ReadAddress(addressFile); err == nil && !containerd.CanConnect(address) {
		_ = containerd.RemoveSocket(address) // a clean exit has removed it
	}
	return status, clearBundle(bundle)
}

// Info tells containerd, and through it kubelet, what the runtime supports.
func (manager) Info(context.Context, io.Reader) (*types.RuntimeInfo, error) {
	supported, err := typeurl.MarshalAnyToProto(&features.Features{
		OCIVersionMin: "1.0.0",
		OCIVersionMax: specs.Version,
		MountOptions:  []string{"bind", "rbind", "ro", "rro", "rw", "nosuid", "nodev", "noexec", "exec", "private", "rprivate"},
		Linux: &features.Linux{
			Namespaces: []string{"ipc", "mount", "network", "pid", "uts"},
			Seccomp:    &features.Seccomp{Enabled: new(true)},
			Apparmor:   &features.Apparmor{Enabled: new(false)},
			Selinux:    &features.Selinux{Enabled: new(false)},
		},
	})
	return &types.RuntimeInfo{Name: wire.Runtime, Version: &types.RuntimeVersion{Version: version.Version}, Features: supported}, err
}
