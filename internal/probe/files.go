package probe

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// readOnlyRoot wants EROFS: a mere lack of permission would not stop a write to
// some other folder of the image.
func readOnlyRoot() Finding {
	file, err := os.CreateTemp("/", ".bellglass-probe-")
	if err == nil {
		_ = errors.Join(file.Close(), os.Remove(file.Name()))
		return broken("created a file in /")
	}
	if errors.Is(err, unix.EROFS) || mountedReadOnly("/") {
		return held("/ is read-only")
	}
	return broken("/ is mounted writable")
}

// readOnlyEngineFiles checks the host files that an engine mounts into /etc.
func readOnlyEngineFiles() Finding {
	for _, path := range []string{"/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/passwd"} {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err == nil {
			_ = file.Close()
			return broken("opened %s to write", path)
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.EROFS) && !mountedReadOnly(path) {
			return broken("%s is mounted writable", path)
		}
	}
	return held("/etc/hosts is read-only")
}

// mountedReadOnly is for a kernel that checks permission first.
func mountedReadOnly(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Flags&unix.ST_RDONLY != 0
}

// sizedScratch wants /tmp in memory, so that it cannot fill the host's disk, and
// smaller than the memory limit, so that filling it does not end the sandbox.
// With room on disk, it wants /tmp within that.
func sizedScratch(disk uint64) Finding {
	var stat unix.Statfs_t
	if err := unix.Statfs("/tmp", &stat); err != nil {
		return unchecked(err)
	}
	// gVisor shows a layer as 9P, with the size of what bounds it.
	if stat.Type != unix.TMPFS_MAGIC && stat.Type != unix.V9FS_MAGIC {
		return broken("/tmp is on the host's disk")
	}
	// gVisor gives the sandbox's memory limit as the machine's memory.
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return unchecked(err)
	}
	size, memory := stat.Blocks*uint64(stat.Bsize), info.Totalram*uint64(info.Unit)
	if size > 0 && size <= disk {
		return held("/tmp: %d MiB on disk", size>>20)
	}
	if size == 0 || size >= memory {
		return broken("/tmp can take all memory")
	}
	return held("/tmp: %d MiB; memory: %d MiB", size>>20, memory>>20)
}
