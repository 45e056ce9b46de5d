// Package userns describes the user namespace that this process runs in,
// which under rootless containerd is not the host's.
package userns

import (
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
)

type span struct{ inside, outside, count uint32 }

var (
	uidMap = sync.OnceValue(func() []span { return readMap("/proc/self/uid_map") })
	gidMap = sync.OnceValue(func() []span { return readMap("/proc/self/gid_map") })
)

// readMap returns nothing on a kernel without user namespaces.
func readMap(path string) []span {
	content, _ := os.ReadFile(path)
	var spans []span
	for line := range strings.Lines(string(content)) {
		var s span
		if _, err := fmt.Sscan(line, &s.inside, &s.outside, &s.count); err == nil {
			spans = append(spans, s)
		}
	}
	return spans
}

// Inside reports whether this is a user namespace other than the host's.
func Inside() bool {
	spans := uidMap()
	return len(spans) > 0 && spans[0] != span{0, 0, math.MaxUint32}
}

// Owner is the host uid that appears here as root.
func Owner() uint32 {
	for _, s := range uidMap() {
		if s.inside == 0 {
			return s.outside
		}
	}
	return 0
}

// MappedIDs is how many uids and gids exist here in one run from 0.
func MappedIDs() (uids, gids uint32) { return mapped(uidMap()), mapped(gidMap()) }

// mapped stops after the first subordinate range, since a nested namespace
// cannot map one run of IDs across two of its parent's.
func mapped(spans []span) uint32 {
	var end uint32
	for _, s := range spans {
		if s.inside == end && end <= 1 {
			end += s.count
		}
	}
	return end
}
