package daemon

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
)

// Proc is the path of a file in containerd's folder of /proc.
func (d *Daemon) Proc(name string) string { return fmt.Sprintf("/proc/%d/%s", d.PID, name) }

// DaemonPath turns a path as containerd sees it into one that works here.
func (d *Daemon) DaemonPath(path string) string {
	if d.Rootless && d.PID != 0 {
		return d.Proc("root") + path
	}
	return path
}

// SharesNetwork reports whether containerd's loopback is ours.
func (d *Daemon) SharesNetwork() bool {
	own, _ := os.Readlink("/proc/self/ns/net")
	daemons, err := os.Readlink(d.Proc("ns/net"))
	return err == nil && own == daemons
}

// Getenv reads a variable of containerd's environment, which its shims inherit,
// or of ours where that is hidden.
func (d *Daemon) Getenv(name string) string {
	environment, err := os.ReadFile(d.Proc("environ"))
	if err != nil {
		return os.Getenv(name)
	}
	for entry := range strings.SplitSeq(string(environment), "\x00") {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// SearchPath lists the folders in which containerd and its shims look for programs.
func (d *Daemon) SearchPath() []string { return filepath.SplitList(d.Getenv("PATH")) }

// FindShim returns the file that containerd runs for wire.Runtime.
func (d *Daemon) FindShim() (string, error) {
	folders := d.SearchPath()
	if program, err := os.Readlink(d.Proc("exe")); err == nil {
		folders = append(folders, filepath.Dir(program))
	}
	for _, folder := range folders {
		if path, err := exec.LookPath(filepath.Join(folder, wire.ShimProgram)); err == nil && filepath.IsAbs(path) {
			return filepath.EvalSymlinks(path)
		}
	}
	return "", fault.Failf("run '"+d.InstallCommand()+"'", "%s is not on containerd's PATH", wire.ShimProgram)
}
