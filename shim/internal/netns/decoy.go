package netns

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/shim/internal/reaper"
)

// noRoot is SECBIT_NOROOT and its lock: the programs that a thread starts get no capability.
const noRoot = 0b11

// Decoy is a process that never runs. An engine that takes it for a container's
// attaches networks to it, and lets other containers join its namespaces. So it
// has its own, no capability, and for a root only the shim's folder, read-only.
type Decoy struct {
	reaper.Child
	release chan struct{}
}

// NewDecoy starts one. Close must follow.
func NewDecoy() (*Decoy, error) {
	d, ready := &Decoy{release: make(chan struct{})}, make(chan error, 1)
	// It stands still while this thread traces it, and dies with the thread.
	go OnOwnThread(func() error { //nolint:errcheck // ready has it
		err := d.start()
		if ready <- err; err == nil {
			<-d.release
			d.Kill()
		}
		return nil
	})
	if err := <-ready; err != nil {
		return nil, fmt.Errorf("make the namespaces for Docker's network: %w", err)
	}
	return d, nil
}

func (d *Decoy) start() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	root, err := unix.OpenTree(unix.AT_FDCWD, filepath.Dir(program), unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("open_tree", err)
	}
	defer func() { _ = unix.Close(root) }()
	if err := unix.MountSetattr(root, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return os.NewSyscallError("mount_setattr", err)
	}
	if err := unix.Prctl(unix.PR_SET_SECUREBITS, noRoot, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	cmd := &exec.Cmd{Path: "/" + filepath.Base(program), Args: []string{"bellglass-decoy"}, Env: []string{}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		Chroot:     fmt.Sprintf("/proc/self/fd/%d", root),
		Ptrace:     true, Pdeathsig: unix.SIGKILL,
	}}
	if d.Exited, err = reaper.Start(cmd); err != nil {
		return err
	}
	d.Pid = cmd.Process.Pid
	return cmd.Process.Release()
}

// Path names its network namespace.
func (d *Decoy) Path() string { return fmt.Sprintf("/proc/%d/ns/net", d.Pid) }

// Close ends it.
func (d *Decoy) Close() { close(d.release) }
