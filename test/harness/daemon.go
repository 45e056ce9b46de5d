package harness

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Address is containerd's socket inside a daemon's namespaces.
const Address = "/run/containerd/containerd.sock"

// DefaultContainerdConfig suits containerd 1.7 and later. It turns off CRI,
// and the plugin that would create /opt/containerd.
const DefaultContainerdConfig = `version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
`

// Options describe a daemon. The zero value is the pinned containerd, the
// programs in bin/, no bellglass config and no image.
type Options struct {
	// Images are imported at the start.
	Images []Image
	// Files are written before containerd starts. See Daemon.WriteFile.
	Files map[string]string
	// Path lists folders to search before bin/ and .tools/bin: another
	// containerd's, for example.
	Path []string
	// Env is added to the environment of containerd and of every command, such
	// as BELLGLASS_CONFIG=... or CONTAINERD_NAMESPACE=k8s.io.
	Env []string
	// ContainerdConfig replaces DefaultContainerdConfig.
	ContainerdConfig string
	// NoContainerd gives the namespaces alone. Start one with StartContainerd.
	NoContainerd bool
}

// A Daemon is a private containerd and the namespaces that it runs in.
type Daemon struct {
	// Dir has the same path inside and outside, and is removed by Stop. Dir/log
	// is /var/log inside. Dir/enter is a script that runs a command inside.
	Dir string
	// Containerd is the running containerd.
	Containerd *Service

	pid      int // of PID 1, as the machine numbers it
	path     []string
	env      []string
	keeper   *exec.Cmd
	lifeline io.Closer
	// complaints is the keeper's stderr. Read it only after the keeper has ended.
	complaints strings.Builder
	baseline   []string
}

// Start starts a daemon. Tests call New instead.
func Start(options Options) (_ *Daemon, err error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("a private containerd needs root: run this with sudo")
	}
	d := &Daemon{path: slices.Concat(options.Path, []string{Repo("bin"), Tool("bin")},
		filepath.SplitList("/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"))}
	if err := d.startKeeper(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, d.Stop())
		}
	}()

	// The caller's environment stays out: it may name a proxy or another containerd.
	d.env = append([]string{
		"PATH=" + strings.Join(d.path, ":"),
		"HOME=" + filepath.Join(d.Dir, "home"),
		"CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1",
	}, options.Env...)
	if err := d.writeEnterScript(); err != nil {
		return nil, err
	}
	if err := d.WriteFile("/etc/containerd/config.toml", cmp.Or(options.ContainerdConfig, DefaultContainerdConfig)); err != nil {
		return nil, err
	}
	for path, content := range options.Files {
		if err := d.WriteFile(path, content); err != nil {
			return nil, err
		}
	}
	if !options.NoContainerd {
		if err := d.StartContainerd(); err != nil {
			return nil, err
		}
	}
	if err := d.Import(options.Images...); err != nil {
		return nil, err
	}
	return d, d.SetBaseline()
}

func (d *Daemon) startKeeper() (err error) {
	// Not TMPDIR, which may be a tmpfs too small for the images.
	const parent = "/var/tmp"
	for _, folder := range hidden {
		if strings.HasPrefix(checkout()+"/", folder+"/") {
			return fmt.Errorf("the checkout is under %s, which a private containerd cannot see: move it", folder)
		}
	}
	if d.Dir, err = os.MkdirTemp(parent, "bellglass-test-"); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(d.Dir)
		}
	}()
	for _, folder := range []string{".", "home", "lib", "log"} {
		path := filepath.Join(d.Dir, folder)
		if err := errors.Join(os.MkdirAll(path, 0o755), os.Chmod(path, 0o755)); err != nil {
			return err
		}
	}

	d.keeper = &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{keeperName, d.Dir}, Stderr: &d.complaints,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if d.lifeline, err = d.keeper.StdinPipe(); err != nil {
		return err
	}
	answer, err := d.keeper.StdoutPipe()
	if err != nil {
		return err
	}
	if err := d.keeper.Start(); err != nil {
		return err
	}
	if _, err := fmt.Fscanln(answer, &d.pid); err != nil {
		return errors.Join(errors.New("the daemon's namespaces did not start"), d.Stop())
	}
	return nil
}

// StartContainerd starts containerd and waits until it answers. After
// d.Containerd.Kill it is a restart.
func (d *Daemon) StartContainerd() (err error) {
	if _, err := d.lookPath("containerd"); err != nil {
		return err
	}
	if d.Containerd, err = d.Service("containerd"); err != nil {
		return err
	}
	err = Await(2*time.Minute, func() error {
		if d.Containerd.Exited() {
			return nil
		}
		if _, err := os.Stat(d.Path(Address)); err != nil {
			return err
		}
		return d.Run("ctr", "--connect-timeout", "1s", "version").Failure()
	})
	if err == nil && d.Containerd.Exited() {
		err = errors.New("it exited")
	}
	if err != nil {
		return fmt.Errorf("start containerd: %w\n%s", err, d.Containerd.Log())
	}
	return nil
}

// Stop ends every process inside and removes all that the daemon had on the
// machine. If the caller dies instead, the same happens.
func (d *Daemon) Stop() error {
	_ = d.lifeline.Close()
	if err := d.keeper.Wait(); err != nil {
		return fmt.Errorf("stop the daemon: %w: %s", err, d.complaints.String())
	}
	return nil
}

// Path turns a path inside into one that works outside. A link with an
// absolute target on the way leads outside again.
func (d *Daemon) Path(inside string) string {
	return fmt.Sprintf("/proc/%d/root%s", d.pid, inside)
}

// WriteFile writes a file inside, with its folders. It is executable if it
// starts with "#!". The path must be private to the daemon: in /etc, /run,
// /var/lib, /var/log or Dir.
func (d *Daemon) WriteFile(path, content string) error {
	private := slices.ContainsFunc(append([]string{"/etc", d.Dir}, hidden...), func(folder string) bool {
		return strings.HasPrefix(filepath.Clean(path), folder+"/")
	})
	if !private {
		return fmt.Errorf("%s is shared with the machine: write under /etc, /run or /var/lib", path)
	}
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	return d.Do(func() error {
		unix.Umask(0o022) // This thread's own.
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		// A fork at this moment would hold the file open, and running it would fail.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		return os.WriteFile(path, []byte(content), mode)
	})
}
