package harness

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
)

// SetBaseline accepts all that exists now, such as services that a test has
// started, as not leaked. Start calls it.
func (d *Daemon) SetBaseline() (err error) {
	d.baseline, err = d.inventory()
	return err
}

// Leaks lists the processes, mounts, cgroups, sockets and bundles that are new
// since the baseline, each as its kind, a space and a description.
func (d *Daemon) Leaks() ([]string, error) {
	now, err := d.inventory()
	return slices.DeleteFunc(now, func(item string) bool { return slices.Contains(d.baseline, item) }), err
}

// AwaitNoLeaks gives shims time to exit, then reports what is left.
func (d *Daemon) AwaitNoLeaks() error {
	return Await(30*time.Second, func() error {
		leaks, err := d.Leaks()
		if len(leaks) > 0 {
			return fmt.Errorf("left behind:\n  %s", strings.Join(leaks, "\n  "))
		}
		return err
	})
}

func (d *Daemon) inventory() ([]string, error) {
	var all []string
	for _, list := range []func() ([]string, error){d.listProcesses, d.listMounts, d.listCgroups, d.listSockets, d.listBundles} {
		items, err := list()
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
	}
	return all, nil
}

func (d *Daemon) listProcesses() (items []string, err error) {
	processes, err := d.Processes()
	for _, p := range processes {
		// A test may restart containerd.
		if !slices.Equal(p.Args, []string{"containerd"}) {
			items = append(items, fmt.Sprintf("process %d (%s) %.200s", p.PID, p.Name, strings.Join(p.Args, " ")))
		}
	}
	return items, err
}

func (d *Daemon) listMounts() (items []string, err error) {
	table, err := os.Open(fmt.Sprintf("/proc/%d/mountinfo", d.pid))
	if err != nil {
		return nil, err
	}
	defer func() { _ = table.Close() }()
	mounts, err := mountinfo.GetMountsFromReader(table, nil)
	for _, m := range mounts {
		items = append(items, fmt.Sprintf("mount %s (%s, id %d)", m.Mountpoint, m.FSType, m.ID))
	}
	return items, err
}

// listCgroups leaves out the top level, where each containerd namespace has a
// cgroup that its containers share and no runtime removes.
func (d *Daemon) listCgroups() (items []string, err error) {
	cgroups, err := hierarchies(filepath.Base(d.Dir))
	for _, h := range cgroups {
		for _, dir := range subdirectories(h.dir) {
			if path := strings.TrimPrefix(dir, h.dir); strings.Count(path, "/") > 1 {
				items = append(items, "cgroup "+h.mountpoint+path)
			}
		}
	}
	return items, err
}

func (d *Daemon) listSockets() (items []string, err error) {
	err = filepath.WalkDir(d.Path("/run"), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // It has just been removed.
		case entry.IsDir() && entry.Name() == "rootfs":
			return fs.SkipDir
		case entry.Type() == fs.ModeSocket:
			items = append(items, "socket "+strings.TrimPrefix(path, d.Path("")))
		}
		return nil
	})
	return items, err
}

func (d *Daemon) listBundles() (items []string, err error) {
	for _, base := range []string{"/run", "/var/lib"} {
		bundles, err := filepath.Glob(d.Path(base + "/containerd/io.containerd.runtime.v2.task/*/*"))
		if err != nil {
			return nil, err
		}
		for _, bundle := range bundles {
			items = append(items, "bundle "+strings.TrimPrefix(bundle, d.Path("")))
		}
	}
	return items, nil
}
