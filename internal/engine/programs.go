package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/mount"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/seccomp"
)

// Program is one of the static programs that are shipped beside the CLI, to be
// run inside sandboxes.
type Program string

// The programs.
const (
	Probe Program = "bellglass-probe"
	Init  Program = "bellglass-init"
)

// Inside is the program's path in a container that carries it.
func (p Program) Inside() string { return path.Join("/.bellglass", string(p)) }

// initNeeds are the syscalls without which Init crashes, or spins. It pauses
// with ppoll where there is no pause.
var initNeeds = []string{"clone", "futex", "mmap", "nanosleep", "pause", "ppoll", "rt_sigaction", "rt_sigprocmask", "sigaltstack"}

func checkInitCanRun(policy seccomp.Policy) error {
	filter, err := seccomp.Generate(policy, seccomp.NativeArch())
	if err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(initNeeds), func(name string) bool {
		return !seccomp.NativeArch().Has(name) || name == "ppoll" && seccomp.NativeArch().Has("pause") ||
			slices.ContainsFunc(filter.Syscalls, func(rule specs.LinuxSyscall) bool { return slices.Contains(rule.Names, name) })
	})
	if len(missing) > 0 {
		return fault.Refusef("add them to syscalls.allow, or use 'bellglass run'", "the profile denies calls that a kept sandbox's first process needs: %s", strings.Join(missing, ", "))
	}
	return nil
}

// FindProgram looks beside this program, then beside the shim, which is all
// that a user of the Go package has.
func (c *Client) FindProgram(p Program) (string, error) {
	self, _ := os.Executable()
	shim, _ := c.FindShim()
	for _, neighbour := range []string{self, shim} {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(neighbour), string(p))); neighbour != "" && err == nil {
			return path, nil
		}
	}
	return "", fault.Failf("run '"+c.InstallCommand()+"' from a complete release", "%s is neither beside this program nor beside the shim", p)
}

// SearchPath lists the folders in which containerd and its shims look for programs.
func (c *Client) SearchPath() []string {
	search, readable := c.DaemonEnv("PATH")
	if !readable {
		search = os.Getenv("PATH")
	}
	return filepath.SplitList(search)
}

// FindShim returns the file that containerd runs for Runtime.
func (c *Client) FindShim() (string, error) {
	folders := c.SearchPath()
	if daemon, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", c.pid)); err == nil {
		folders = append(folders, filepath.Dir(daemon))
	}
	for _, folder := range folders {
		if path, err := exec.LookPath(filepath.Join(folder, wire.ShimProgram)); err == nil && filepath.IsAbs(path) {
			return filepath.EvalSymlinks(path)
		}
	}
	return "", fmt.Errorf("%s is not on containerd's PATH", wire.ShimProgram)
}

// addProgram has containerd copy a program into a container's snapshot. Unlike
// a mount, that needs no entry in mounts.allow, and shows nothing of the host.
func (c *Client) addProgram(ctx context.Context, p Program, snapshot []mount.Mount) error {
	source, err := c.FindProgram(p)
	if err != nil {
		return err
	}
	program, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	// Close reports an earlier failure.
	_ = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path.Dir(p.Inside())[1:], Mode: 0o755})
	_ = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: p.Inside()[1:], Mode: 0o755, Size: int64(len(program))})
	_, _ = archive.Write(program)
	if err := archive.Close(); err != nil {
		return err
	}
	blob := ocispec.Descriptor{MediaType: ocispec.MediaTypeImageLayer, Digest: digest.FromBytes(layer.Bytes()), Size: int64(layer.Len())}
	if err = content.WriteBlob(ctx, c.api.ContentStore(), "bellglass-"+newToken(), &layer, blob); err == nil {
		_, err = c.api.DiffService().Apply(ctx, blob, snapshot)
	}
	if err != nil {
		return c.explain(ctx, fmt.Errorf("copy %s into the sandbox: %w", p, err))
	}
	return nil
}
