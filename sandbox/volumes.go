package sandbox

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox/internal/task"
	"github.com/bellglass/bellglass/sandbox/internal/volumes"
)

// Volume mounts a named folder that lasts until [Client.RemoveVolume]. It is
// made on first use, with the files that the image has at Target. It lies on the
// host's disk, with no bound on its size, where only the caller can reach it.
type Volume struct {
	// Name counts within the client's namespace. Target is an absolute path inside.
	Name, Target string
	ReadOnly     bool
	// NoCopy makes a new volume start empty.
	NoCopy bool
}

// VolumeInfo describes a volume. As JSON it is what 'bellglass volume ls --json' lists.
type VolumeInfo struct {
	Name string `json:"name"`
	// Path is the host's folder that holds its files.
	Path    string    `json:"path"`
	Created time.Time `json:"created"`
	// UsedBy lists the sandboxes of [Client.List] that mount it.
	UsedBy []string `json:"used_by"`
}

// seedDir is where a new volume stands while it is filled.
const seedDir = "/.bellglass/volume"

func (c *Client) volumes() (volumes.Store, error) {
	return volumes.Locate(c.tasks.Namespace, os.Geteuid() == 0 && !c.tasks.Rootless)
}

func (c *Client) addVolumes(r *task.Request, changes *profiles.Overrides, all []Volume) error {
	for _, v := range all {
		store, err := c.volumes()
		if err = cmp.Or(task.CheckName("name for a volume", v.Name), checkInside("the volume's target", v.Target), err); err != nil {
			return err
		}
		r.Volumes, r.Mounts = append(r.Volumes, v.Name), append(r.Mounts, bind(store.Path(v.Name), v.Target, !v.ReadOnly))
		changes.Mounts = append(changes.Mounts, profiles.HostPath{Path: store.Path(v.Name), Writable: true})
	}
	return nil
}

// create makes a container, and first those of its volumes that are new.
func (c *Client) create(ctx context.Context, r task.Request, all []Volume) (*task.Container, error) {
	if len(all) > 0 {
		store, err := c.volumes()
		if err != nil {
			return nil, err
		}
		// Until the container is there to show that it uses them.
		release, err := store.Hold()
		if err != nil {
			return nil, err
		}
		defer release()
		for _, v := range all {
			if err := store.Ensure(v.Name, func(dir string) error { return c.seed(ctx, r, v, dir) }); err != nil {
				return nil, err
			}
		}
	}
	return c.tasks.Create(ctx, r)
}

// seed gives a new volume's folder to the sandbox's user, and fills it. A sandbox
// of its own does the copying, so nothing on the host follows the image's links.
func (c *Client) seed(ctx context.Context, r task.Request, v Volume, dir string) error {
	box, err := c.tasks.Create(ctx, task.Request{
		Image: r.Image, Progress: r.Progress, User: r.User, Trace: r.Trace, Dir: "/", Readable: []string{v.Target},
		Program: wire.Init, Args: []string{wire.Init.Inside(), "seed", v.Target, seedDir},
		Mounts:   []specs.Mount{bind(dir, seedDir, true)},
		Settings: profiles.Overrides{Timeout: copyTimeout, Mounts: []profiles.HostPath{{Path: dir, Writable: true}}}.Extend(profiles.Default),
	})
	if err != nil {
		return err
	}
	// Anyone else's folder is shown to the user as its own, but root's is not.
	if os.Geteuid() == 0 && !c.tasks.Rootless {
		err = os.Chown(dir, int(cmp.Or(box.User.UID, wire.StandInID)), int(cmp.Or(box.User.GID, wire.StandInID)))
	}
	if err != nil || v.NoCopy {
		return cmp.Or(err, box.Remove(ctx))
	}
	result, err := runOnce(ctx, box, Command{MaxOutput: minMaxOutput}, nil)
	if err == nil && result.ExitCode != 0 {
		return fault.Refusef("add :nocopy to start it empty", "cannot copy the image's files into the volume %s: %s", v.Name, result.complaint())
	}
	return err
}

// Volumes lists the volumes, by name.
func (c *Client) Volumes(ctx context.Context) ([]VolumeInfo, error) {
	store, err := c.volumes()
	if err != nil {
		return nil, err
	}
	entries, err := store.List()
	all := make([]VolumeInfo, len(entries))
	for i, entry := range entries {
		all[i] = VolumeInfo{Name: entry.Name(), Path: store.Path(entry.Name()), Created: entry.ModTime()}
		if all[i].UsedBy, err = c.tasks.UsersOf(ctx, entry.Name()); err != nil {
			return nil, err
		}
	}
	return all, err
}

// RemoveVolume deletes a volume and its files, unless a sandbox mounts it.
func (c *Client) RemoveVolume(ctx context.Context, name string) error {
	store, err := c.volumes()
	if err = cmp.Or(task.CheckName("name for a volume", name), err); err != nil {
		return err
	}
	return store.Remove(name, func() error {
		users, err := c.tasks.UsersOf(ctx, name)
		if len(users) > 0 {
			return fault.Refusef("run 'bellglass rm "+strings.Join(users, " ")+"' first", "the volume %s is in use", name)
		}
		if pid := store.MountedBy(name); pid != "" {
			return fault.Refusef("remove its container first, which may be another containerd's", "the volume %s is mounted by process %s", name, pid)
		}
		return err
	})
}
