package spec

import (
	"io/fs"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// Host answers the rules' questions about the machine and the image. It never
// changes either.
type Host interface {
	// Stat follows every link in a host path.
	Stat(path string) (HostFile, error)
	// Readlink gives the target of a host path that is a link.
	Readlink(path string) (target string, isLink bool)
	// ReadFile reads a small regular file of the host.
	ReadFile(path string) ([]byte, error)
	// ReadDir lists the names in a host folder.
	ReadDir(path string) ([]string, error)
	// BoundFrom reports whether the mount at path shows dir or a part of it.
	BoundFrom(dir, path string) bool
	// Origin returns the path from which a bind mount shows path, or else path.
	Origin(path string) string
	// PidsCeiling is the smallest pids.max above a spec's cgroupsPath, or 0.
	PidsCeiling(cgroupsPath string) int64
	// PodLimits are those of kubelet's cgroup for a pod: each is cgroup.Unlimited, or 0 if unknown.
	PodLimits(cgroupsPath, uid string) (memory, cpuQuota int64)
	// Rootless reports whether containerd's root stands for an ordinary user.
	Rootless() bool
	// InUserNamespace also holds in a system container, whose root is its administrator.
	InUserNamespace() bool
	// MappedIDs is how many uids and gids, from 0 on, that namespace has.
	MappedIDs() (uids, gids uint32)
	// TmpfsKeepsUserAttributes reports whether a rootless overlay can have its upper layer in memory.
	TmpfsKeepsUserAttributes() bool

	// ResolveInImage follows links as a process inside the image would. The
	// path need not exist.
	ResolveInImage(path string) (string, error)
	// LstatInImage describes a path whose folder is resolved. target is a link's.
	LstatInImage(path string) (mode fs.FileMode, target string, err error)
	// ReadImageFile reads a small regular file at a resolved path.
	ReadImageFile(path string) ([]byte, error)
	// ReadImageStart reads the first bytes of one of any size.
	ReadImageStart(path string, size int64) ([]byte, error)
	// ImageDirIsEmpty reports whether a resolved path is missing or an empty folder.
	ImageDirIsEmpty(path string) bool
}

// Catalog answers what containerd knows of the container, and its spec does not tell.
type Catalog interface {
	// DeclaredVolumes are those of the container's image.
	DeclaredVolumes() []string
	// View returns the mount of a read-only snapshot of an image.
	View(key string) (specs.Mount, bool)
	// Labels returns the container's, and those of each container in its namespace.
	Labels() (own Labels, all []Labels)
}

// HostFile is a file or folder of the host, as it was when checked.
type HostFile struct {
	// Path has no links in it.
	Path          string
	Mode          fs.FileMode
	UID, GID      uint32
	Device, Inode uint64
	// HardLinked is set for a regular file that has another name.
	HardLinked bool
	// InMemory is set on tmpfs and hugetlbfs.
	InMemory bool
}
