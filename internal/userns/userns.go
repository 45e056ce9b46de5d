// Package userns describes the user namespace that this process runs in, which
// is not the host's under rootless containerd, or in a system container.
package userns

import (
	"math"
	"os"
	"sync"

	"github.com/moby/sys/user"
)

var uidMap, gidMap = readOnce("/proc/self/uid_map"), readOnce("/proc/self/gid_map")

func readOnce(path string) func() []user.IDMap {
	return sync.OnceValue(func() []user.IDMap {
		spans, _ := user.ParseIDMapFile(path) // a kernel without user namespaces has none
		return spans
	})
}

// Inside reports whether this is a user namespace other than the host's. The
// kernel then withholds loop devices, idmapped mounts and the like.
func Inside() bool {
	spans := uidMap()
	return len(spans) > 0 && spans[0] != user.IDMap{Count: math.MaxUint32}
}

// RootlessKitEnv is set for all that RootlessKit runs.
const RootlessKitEnv = "ROOTLESSKIT_STATE_DIR"

// Rootless reports whether root here stands for an ordinary user, with a home
// and a systemd of their own. In a system container, such as LXD's or Sysbox's,
// it is the administrator.
func Rootless() bool { return Inside() && os.Getenv(RootlessKitEnv) != "" }

// Owner is the host uid that appears here as root.
func Owner() uint32 {
	for _, s := range uidMap() {
		if s.ID == 0 {
			return uint32(s.ParentID)
		}
	}
	return 0
}

// MappedIDs is how many uids and gids exist here in one run from 0.
func MappedIDs() (uids, gids uint32) { return mapped(uidMap()), mapped(gidMap()) }

// mapped stops after the first subordinate range, since a nested namespace
// cannot map one run of IDs across two of its parent's.
func mapped(spans []user.IDMap) uint32 {
	var end int64
	for _, s := range spans {
		if s.ID == end && end <= 1 {
			end += s.Count
		}
	}
	return uint32(end)
}
