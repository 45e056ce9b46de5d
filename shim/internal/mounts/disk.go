package mounts

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/containerd/containerd/v2/core/mount"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/shim/internal/reaper"
)

const diskHint = "ask for less, make room where containerd keeps its data, or leave out scratch.disk and --disk"

// checkIsDisk refuses a folder whose files would take memory outside the limit.
func checkIsDisk(dir string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	if stat.Type == unix.TMPFS_MAGIC || stat.Type == unix.RAMFS_MAGIC {
		return fault.Refusef("leave out scratch.disk and --disk", "scratch on disk was requested, but containerd keeps its data in memory")
	}
	return nil
}

func makeDiskDir(dir string) error {
	if err := checkIsDisk(filepath.Dir(dir)); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}

// mountDisk mounts a new filesystem of the given size at target. Its file has
// no name and its loop device clears itself, so both go with the last mount.
func mountDisk(dir, target string, size int64) error {
	if err := checkIsDisk(dir); err != nil {
		return err
	}
	backing, err := os.OpenFile(dir+"/.", unix.O_TMPFILE|os.O_RDWR, 0o600)
	if err != nil {
		return fault.Failf(diskHint, "cannot make a file for scratch: %w", err)
	}
	defer func() { _ = backing.Close() }()
	// Reserved, since a host's disk that filled up later would lose writes that had succeeded.
	if err := unix.Fallocate(int(backing.Fd()), 0, 0, size); err != nil {
		return fault.Failf(diskHint, "cannot reserve %s of disk for scratch: %w", units.Size(size), err)
	}
	if err := format(backing); err != nil {
		return fault.Failf("install e2fsprogs on containerd's PATH", "cannot make a filesystem for scratch: %w", err)
	}
	// Direct, so that the host does not cache each page a second time.
	loop, err := mount.SetupLoop(hostpath.OfDescriptor(backing.Fd()), mount.LoopParams{Autoclear: true, Direct: true})
	if err != nil {
		return fault.Failf("load the kernel's loop module, or leave out scratch.disk and --disk", "cannot get a loop device for scratch: %w", err)
	}
	defer func() { _ = loop.Close() }()
	return os.NewSyscallError("mount the scratch disk", unix.Mount(loop.Name(), target, "ext4", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOATIME, "noinit_itable,nobarrier"))
}

// discardDisk takes the last hold on a scratch disk. Left to the sandbox's last
// process, the unmount would keep its cgroup busy while it wrote back gigabytes.
func discardDisk(root *os.File) {
	const shutDown, withoutFlush = 0x8004587d, 2                        // EXT4_IOC_SHUTDOWN
	_ = unix.IoctlSetPointerInt(int(root.Fd()), shutDown, withoutFlush) // without it the close is only slower
	_ = root.Close()
}

func format(backing *os.File) error {
	var complaint strings.Builder
	cmd := exec.Command("mkfs.ext4", "-qF", "-m0", "-b4096", "-i8192", "-O^has_journal,^resize_inode", "-Enodiscard,lazy_itable_init=1", hostpath.OfDescriptor(3))
	cmd.ExtraFiles, cmd.Stderr = []*os.File{backing}, &complaint
	exited, err := reaper.Start(cmd)
	if err != nil {
		return err
	}
	exit := <-exited
	if reaper.Release(cmd); exit.Code() != 0 {
		return fmt.Errorf("mkfs.ext4: %s", strings.TrimSpace(complaint.String()))
	}
	return nil
}
