package sandbox

import (
	"cmp"
	"math"
	"path"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// Options describe a sandbox. Only Image, or else From, is required.
//
// They are as trusted as containerd's socket: a limit here replaces the
// profile's, even if it is looser, and a folder here needs no mounts.allow. So
// let a model choose a [Command], and never the Options.
type Options struct {
	// Image is pulled if containerd lacks it.
	Image string
	// From, in the place of Image, names a snapshot from [Client.SaveSnapshot]. The
	// sandbox gets its image and files. It also gets its profile, limits and user
	// where these options set none, and its Env, Writable and Tmpfs before theirs.
	From string
	// FilesOnly leaves out the processes of that snapshot, if it has any.
	FilesOnly bool
	// Name becomes the sandbox's ID. If it is empty, an ID is made up.
	Name string
	// Profile is a profile's name or, if it has a dot or a slash, a file's path.
	Profile string
	// ProfileText, if not nil, stands in for the content of that file.
	ProfileText []byte
	// Timeout ends the sandbox that long after its start.
	Timeout time.Duration
	// IdleTimeout ends a sandbox from [Client.Start] when it has run no command,
	// and has not been busy, for that long. Zero means 30 minutes.
	IdleTimeout time.Duration
	// OnIdle can have it suspended then, and not ended.
	OnIdle IdleAction
	// Memory is the limit in bytes, files in scratch included.
	Memory int64
	// CPUs is the limit on CPU time: 0.5 is half a core.
	CPUs float64
	// User replaces the image's, as USER or USER:GROUP. Root becomes 1001.
	User string
	// Env holds NAME=VALUE entries for every command. Nothing of the caller's
	// own environment gets in.
	Env []string
	// Workspace is a host folder to mount, writable, as the working folder
	// /workspace. New files in it belong to the folder's owner.
	Workspace string
	// Review only reads Workspace, and keeps the sandbox's writes aside, on disk, for
	// [Client.Diff] and [Client.Apply]. They outlive the sandbox, under its ID.
	Review bool
	// ReviewSize is how many bytes of them end the sandbox. Zero means 4 GiB.
	ReviewSize int64
	// Resume goes on with the review that an earlier sandbox of this Name has left, if any.
	Resume bool
	// SamePath mounts Workspace at its host path, so that paths which tools have recorded hold.
	SamePath bool
	// Hide names files and folders of the mounts that appear empty and read-only.
	// A relative path counts from Workspace.
	Hide []string
	// Shared says that nothing in the writable mounts and volumes relies on file
	// locks. Only sandboxes that all say so can write one folder at once.
	Shared bool
	// WritableGit lets the sandbox change the hooks and the config of a mounted
	// repository, and so run programs on the host.
	WritableGit bool
	// Mounts are more host files and folders.
	Mounts []Mount
	// Volumes are folders that outlive the sandbox.
	Volumes []Volume
	// Writable names more folders of the image that take writes, until the sandbox
	// ends. A system folder, such as /etc or /usr/bin, is refused.
	Writable []string
	// Disk, if not zero, puts scratch on the host's disk, with that many bytes in
	// all. It then does not count as Memory.
	Disk int64
	// Tmpfs are more scratch folders in memory, which start empty.
	Tmpfs []Tmpfs
	// Allow adds to the hosts that the profile lets the sandbox reach. Each is
	// "host", "host:port", "*.domain" or the config's "@group"; the port is 443
	// unless given.
	Allow []string
	// Secrets are keys that the gateway adds to requests. They never get inside.
	Secrets []Secret
	// Ports are published on the host.
	Ports []Port
	// Progress, if not nil, is called during a pull with counts of bytes, and
	// with two zeros when the pull is over.
	Progress func(done, total int64)
}

// Mount shows a host file or folder inside a sandbox.
type Mount struct {
	// Source is the host's path, and Target an absolute path inside.
	Source, Target string
	Writable       bool
}

// request checks the options, and puts them in containerd's terms.
func (c *Client) request(o Options, g guest) (task.Request, error) {
	r := task.Request{Name: o.Name, Image: o.Image, Progress: o.Progress, User: o.User, Env: o.Env, Program: g.program}
	switch {
	case o.Image == "" && g.program != wire.Probe:
		return r, fault.Refusef("name one, such as python:3", "there is no image to run")
	case o.Timeout < 0 || o.IdleTimeout < 0 || o.Memory < 0 || o.Disk < 0 || o.CPUs < 0 || math.IsNaN(o.CPUs):
		return r, fault.Refusef("leave it out to get the profile's", "a limit is below zero")
	case o.Memory != 0 && o.Memory < wire.MinMemory:
		return r, fault.Refusef("allow at least 32MiB, and give a unit, as in 512m", "%d bytes of memory are too few for gVisor", o.Memory)
	}
	if err := checkEnv(o.Env); err != nil {
		return r, err
	}
	mounts, err := o.allMounts()
	if err != nil {
		return r, err
	}
	changes := profiles.Overrides{Timeout: o.Timeout, Memory: units.Size(o.Memory), CPUs: o.CPUs, Hosts: o.Allow, Writable: o.Writable, Disk: units.Size(o.Disk)}
	changes.WritableGit = o.WritableGit
	if r.Mounts, changes.Mounts, err = binds(mounts); err != nil {
		return r, err
	}
	for _, t := range o.Tmpfs {
		mount, err := t.mount()
		if err != nil {
			return r, err
		}
		r.Mounts, changes.Tmpfs = append(r.Mounts, mount), max(changes.Tmpfs, units.Size(t.Size))
	}
	if err := cmp.Or(addSecrets(&changes, o.Secrets), addPorts(&r, &changes, o.Ports)); err != nil {
		return r, err
	}
	if err := c.addVolumes(&r, &changes, o.Volumes); err != nil {
		return r, err
	}
	r.Reviewed = len(mounts) - len(o.Mounts)
	if err := cmp.Or(o.annotate(&r), c.planReview(&r, &changes, o)); err != nil {
		return r, err
	}
	r.Settings, err = c.settings(&r, o, changes, g)
	return r, err
}

// checkEnv quotes no entry, since one may be a secret.
func checkEnv(env []string) error {
	for i, entry := range env {
		if name, _, found := strings.Cut(entry, "="); !found || name == "" || strings.ContainsRune(entry, 0) || !utf8.ValidString(entry) {
			return fault.Refusef("write NAME=VALUE, in UTF-8 and with no NUL byte", "entry %d of the environment is not valid", i+1)
		}
	}
	return nil
}

func checkInside(what, name string) error {
	if !path.IsAbs(name) {
		return fault.Refusef("begin it with a slash", "%s %q is not an absolute path", what, name)
	}
	return nil
}
