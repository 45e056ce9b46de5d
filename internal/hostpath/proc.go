package hostpath

import "golang.org/x/sys/unix"

// misleads reports whether a link in the open folder dir is one of procfs whose
// text names another place than the kernel would go to. /proc/PID/root reads "/"
// even for a process in a container.
func misleads(dir int, name, target string) bool {
	var filesystem unix.Statfs_t
	if unix.Fstatfs(dir, &filesystem) != nil || filesystem.Type != unix.PROC_SUPER_MAGIC {
		return false
	}
	const wanted = unix.STATX_TYPE | unix.STATX_INO | unix.STATX_MNT_ID
	var byLink, byText unix.Statx_t
	if unix.Statx(dir, name, 0, wanted, &byLink) != nil || unix.Statx(dir, target, 0, wanted, &byText) != nil {
		return true
	}
	// In another mount namespace, the same folder has other mounts below it.
	return byLink.Ino != byText.Ino || byLink.Dev_major != byText.Dev_major || byLink.Dev_minor != byText.Dev_minor ||
		byLink.Mode&unix.S_IFMT == unix.S_IFDIR && byLink.Mnt_id != byText.Mnt_id
}
