package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/snapshot"
	"github.com/bellglass/bellglass/sandbox/internal/task"
	"github.com/bellglass/bellglass/sandbox/internal/volumes"
)

// SnapshotOptions say what a snapshot holds beside the files.
type SnapshotOptions struct {
	// Processes also keeps the memory of the background processes, for this build of gVisor
	// and this profile. Copies then share their user-space random state, OpenSSL's included.
	Processes bool
}

// SnapshotInfo describes a snapshot. As JSON it is what 'bellglass snapshot ls --json' lists.
type SnapshotInfo struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Sandbox is the one that was saved.
	Sandbox string `json:"sandbox"`
	// Image is the name by which that was started, and Digest what the name stood for then.
	Image  string `json:"image"`
	Digest string `json:"digest"`
	// Profile is empty for the config's default.
	Profile string `json:"profile,omitempty"`
	// Files counts the saved files, folders, links and deletions. Size is the bytes on disk.
	Files int64 `json:"files"`
	Size  int64 `json:"size"`
	// Processes is set if it also holds their memory.
	Processes bool `json:"processes"`
	// LeftOut names the flags, such as --workspace, by which the sandbox reached
	// the host or the network. A restore has none of that unless it is given again.
	LeftOut []string `json:"left_out,omitempty"`
	// Path is the host's folder that holds it.
	Path string `json:"path"`
	// Error says why it cannot be opened. Only Name is then set beside it.
	Error string `json:"error,omitempty"`
}

// Forked is a sandbox from [Client.Fork]. As JSON it is what 'bellglass fork --json' prints.
type Forked struct {
	ID string `json:"id"`
	// LeftOut is as in [SnapshotInfo], without what the fork was given.
	LeftOut []string `json:"left_out,omitempty"`
}

func (c *Client) snapshots() (snapshot.Store, error) {
	dir, err := volumes.DataDir(path.Join(snapshot.Layout, c.tasks.Namespace), os.Geteuid() == 0 && !c.tasks.Rootless)
	return snapshot.Store(dir), err
}

// storeFor also checks a snapshot's name.
func (c *Client) storeFor(name string) (snapshot.Store, error) {
	store, err := c.snapshots()
	return store, cmp.Or(task.CheckName("name for a snapshot", name), err)
}

func (c *Client) sweepSnapshots(ctx context.Context, store snapshot.Store) error {
	return store.Sweep(func(id string) error { return c.tasks.ReleaseImage(ctx, id) })
}

func describeSnapshot(s *snapshot.Snapshot) SnapshotInfo {
	return SnapshotInfo{
		Name: s.Name, Created: s.Created, Sandbox: s.Sandbox, Image: s.Image.Name, Digest: s.Image.Digest, Profile: s.Settings.Profile,
		Files: s.Entries, Size: s.Size(), Processes: s.Processes != nil, LeftOut: s.LeftOut, Path: s.Dir,
	}
}

// SaveSnapshot keeps, under a name that is free, all scratch and the writable
// image folders of a sandbox from [Client.Start], for [Options.From]. Mounts,
// volumes and a reviewed workspace are not part of it.
//
// The sandbox's processes stand still meanwhile, and new commands wait. Whatever
// goes wrong, they then run on, and there is no snapshot.
func (c *Client) SaveSnapshot(ctx context.Context, id, name string, options SnapshotOptions) (info SnapshotInfo, err error) {
	store, err := c.storeFor(name)
	if err != nil {
		return info, err
	}
	if err := store.CheckFree(name); err != nil {
		return info, err
	}
	err = c.withDraft(ctx, store, id, name, options, func(draft *snapshot.Draft) error {
		if err := draft.Commit(name); err != nil {
			return err
		}
		info = describeSnapshot(&draft.Snapshot)
		return nil
	})
	return info, err
}

// Fork is [Client.Start] from a snapshot of a running sandbox, which is made for
// it and not kept. The options count as they do with [Options.From].
func (c *Client) Fork(ctx context.Context, id string, options Options, what SnapshotOptions) (forked Forked, err error) {
	if options.From != "" || options.Image != "" {
		return forked, fault.Refusef("leave it out", "a fork has the image and the files of %s, and takes no other", id)
	}
	if options.Name != "" {
		// Before the sandbox is held still for nothing.
		if err := c.checkNameIsFree(ctx, options.Name); err != nil {
			return forked, err
		}
	}
	store, err := c.snapshots()
	if err != nil {
		return forked, err
	}
	err = c.withDraft(ctx, store, id, "fork:"+id, what, func(draft *snapshot.Draft) (err error) {
		given := options.reach()
		forked.LeftOut = slices.DeleteFunc(slices.Clone(draft.LeftOut), func(flag string) bool { return slices.Contains(given, flag) })
		forked.ID, err = c.keep(ctx, &draft.Snapshot, options, firstProcess, func(*task.Container) error { return nil })
		return err
	})
	return forked, err
}

func (c *Client) checkNameIsFree(ctx context.Context, name string) error {
	if err := task.CheckName("name", name); err != nil || !c.tasks.IsRunning(ctx, name) {
		return err
	}
	return task.NameIsTaken(name)
}

// withDraft saves a sandbox for use. Unless that commits the draft, nothing of it remains.
func (c *Client) withDraft(ctx context.Context, store snapshot.Store, id, name string, what SnapshotOptions, use func(*snapshot.Draft) error) error {
	box, err := c.tasks.Load(ctx, id)
	if err != nil {
		return err
	}
	manifest := snapshot.Manifest{Sandbox: id}
	if manifest.Origin, err = box.Origin(ctx); err != nil {
		return err
	}
	// Before, for the room that killed saves hold. What a sweep cannot do, the next one tries.
	_ = c.sweepSnapshots(ctx, store)
	draft, err := store.Begin()
	if err != nil {
		return err
	}
	defer func() {
		draft.Close()
		_ = c.sweepSnapshots(ctx, store)
	}()
	draft.Name = name
	if err := c.tasks.HoldImage(ctx, draft.ID, manifest.Image); err != nil {
		return err
	}
	if err := c.saveFiles(ctx, box, store, draft, &manifest); err != nil {
		return err
	}
	if what.Processes {
		if manifest.Processes, err = saveProcesses(ctx, box, draft); err != nil {
			return err
		}
	}
	if err := draft.Seal(manifest); err != nil {
		return err
	}
	return use(draft)
}

// Snapshots lists the snapshots of the client's namespace, by name. Their files
// are checked only at a restore.
func (c *Client) Snapshots(context.Context) ([]SnapshotInfo, error) {
	store, err := c.snapshots()
	if err != nil {
		return nil, err
	}
	names, err := store.Names()
	all := []SnapshotInfo{}
	for _, name := range names {
		if s, err := store.Open(name); err == nil {
			all = append(all, describeSnapshot(s))
			s.Close()
		} else if !errors.Is(err, snapshot.ErrMissing) {
			all = append(all, SnapshotInfo{Name: name, Error: err.Error()})
		}
	}
	if errors.Is(err, fs.ErrPermission) {
		err = fault.Failf("run it as the user who saved them", "cannot list the snapshots: %w", err)
	}
	return all, err
}

// RemoveSnapshot deletes a snapshot, once the restores that read it are done.
// Sandboxes that were started from it do not need it.
func (c *Client) RemoveSnapshot(ctx context.Context, name string) error {
	store, err := c.storeFor(name)
	if err != nil {
		return err
	}
	if err := store.Remove(name); err != nil {
		return err
	}
	return c.sweepSnapshots(ctx, store)
}
