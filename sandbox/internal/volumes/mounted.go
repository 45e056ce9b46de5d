package volumes

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// MountedBy returns the ID of a process that has a volume mounted, or "". Unlike
// a containerd, the kernel also knows of other containerds' sandboxes.
func (s Store) MountedBy(name string) (pid string) {
	files, err := os.Stat(s.Path(name))
	if err != nil {
		return ""
	}
	tables, _ := filepath.Glob("/proc/[0-9]*/mountinfo")
	seen := map[string]bool{}
	for _, table := range tables {
		process := filepath.Dir(table)
		namespace, err := os.Readlink(process + "/ns/mnt")
		if err != nil || seen[namespace] {
			continue
		}
		seen[namespace] = true
		for _, m := range bindsOf(table, "/"+name+"/"+filesDir) {
			if shown, err := os.Stat(process + "/root" + m.Mountpoint); err == nil && os.SameFile(files, shown) {
				return filepath.Base(process)
			}
		}
	}
	return ""
}

// bindsOf lists the mounts of folders whose path has that end.
func bindsOf(table, end string) []*mountinfo.Info {
	file, err := os.Open(table)
	if err != nil {
		return nil // the process has ended
	}
	defer func() { _ = file.Close() }()
	mounts, _ := mountinfo.GetMountsFromReader(file, func(m *mountinfo.Info) (skip, stop bool) { return !strings.HasSuffix(m.Root, end), false })
	return mounts
}
