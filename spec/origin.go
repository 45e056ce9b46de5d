package spec

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"
)

func (l *localHost) Origin(path string) string {
	if l.mounts == nil {
		l.mounts, _ = mountinfo.GetMounts(nil) // with none, each path is its own origin
	}
	widest, place := l.origin(path)
	here, err := os.Lstat(path)
	if widest == nil || err != nil {
		return path
	}
	for _, m := range l.mounts {
		if m.Major != widest.Major || m.Minor != widest.Minor || len(m.Root) >= len(widest.Root) || !within(m.Root, place) {
			continue
		}
		other := filepath.Join(m.Mountpoint, strings.TrimPrefix(place, m.Root))
		if there, err := os.Lstat(other); err == nil && os.SameFile(here, there) {
			widest, path = m, other
		}
	}
	return path
}
