package daemon

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/containerd/cgroups/v3"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
)

// FindProgram looks beside this program, then beside the shim, which is all
// that a user of the Go package has.
func (d *Daemon) FindProgram(p wire.Program) (string, error) {
	self, _ := os.Executable()
	shim, _ := d.FindShim()
	for _, neighbour := range []string{self, shim} {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(neighbour), string(p))); neighbour != "" && err == nil {
			return path, nil
		}
	}
	return "", fault.Failf("run '"+d.InstallCommand()+"' from a complete release", "%s is neither beside this program nor beside the shim", p)
}

// UsesSystemd reports whether sandboxes get their cgroups from systemd, as
// nerdctl's containers do.
func UsesSystemd() bool {
	_, err := os.Stat("/run/systemd/system")
	return !errors.Is(err, os.ErrNotExist) && cgroups.Mode() == cgroups.Unified
}
