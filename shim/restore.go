package shim

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/checkpoint"
	"github.com/bellglass/bellglass/shim/internal/egress"
	"github.com/bellglass/bellglass/shim/internal/mounts"
	"github.com/bellglass/bellglass/shim/internal/ports"
	"github.com/bellglass/bellglass/shim/internal/trace"
	"github.com/bellglass/bellglass/spec"
)

// restoration is what a sandbox takes from an image. It passes every step of a
// create, and differs only in its start. The zero value is a fresh sandbox.
type restoration struct {
	image *checkpoint.Image
	// resumes is set where the image is the sandbox's own, and filesOnly where its processes are given up.
	resumes, filesOnly bool
	// verified waits for the check of the large parts, which overlaps the boot.
	verified func() error
	// ran is how long it had run before.
	ran time.Duration
	// holders keep the sandbox from being idle, as they did when they were execs.
	holders map[int32]*trace.Call
}

func (r *restoration) hasProcesses() bool { return r.image != nil && !r.filesOnly }

// note tells the audit log where a create's sandbox comes from.
func (r *restoration) note() string {
	switch {
	case r.image == nil:
		return ""
	case r.filesOnly:
		return "with the files of " + r.image.Dir
	}
	return "with the processes of " + r.image.Dir
}

// findSaved follows Harden, and refuses an image that would not run as the spec says.
func (c *container) findSaved() (err error) {
	asked, r := c.sandbox.profile.Keeping, &c.keeping.restoration
	if !c.isKept() {
		if asked.From != "" {
			return fault.Refusef("use 'bellglass start'", "only a kept sandbox can take saved processes")
		}
		return nil
	}
	c.keeping.sentry = checkpoint.FindSentry(c.sandbox.runtime.Path)
	dir, wayOut := asked.From, "give the flags and the profile that it was started with, or take only its files with --files-only"
	if own := filepath.Join(asked.Suspension, wire.SuspendedImage); asked.Suspension != "" && mayExist(own) {
		dir, r.resumes, r.filesOnly = own, true, mayExist(filepath.Join(own, wire.FilesOnlyMark))
		wayOut = "undo that change, or give up its processes and keep its files with 'bellglass resume --files-only " + c.id + "'"
	} else if dir == "" {
		return nil
	}
	if r.image, err = checkpoint.Open(dir); err != nil {
		return err
	}
	if r.resumes {
		r.ran = r.image.Ran
	}
	c.trail.secrets().Load(r.image.Secrets)
	isLayer := func(part string) bool { return strings.HasPrefix(part, checkpoint.Layers) }
	r.verified = sync.OnceValue(func() error {
		return r.image.Verify(func(part string) bool { return !isLayer(part) && (part == checkpoint.Scratch) == r.filesOnly })
	})
	go r.verified() //nolint:errcheck // the start reads it
	if err := r.image.Verify(isLayer); err != nil {
		return err
	} else if r.filesOnly {
		return c.checkLayersFit()
	}
	if !c.keeping.sentry.Is(r.image.GVisor) {
		return fault.Refusef(wayOut, "another build of gVisor saved these processes, and this one cannot load them")
	}
	traits, err := c.traits()
	if err != nil {
		return err
	}
	var changed []string
	for _, trait := range slices.Sorted(maps.Keys(traits)) {
		if traits[trait] != r.image.Traits[trait] {
			changed = append(changed, string(trait))
		}
	}
	if changed != nil {
		return fault.Refusef(wayOut, "the saved processes would not run as asked, since these differ: %s", strings.Join(changed, ", "))
	}
	return nil
}

func (c *container) layerPlaces() (places []string) {
	for _, layer := range c.hardened.Layers.Folders {
		places = append(places, layer.Path)
	}
	return places
}

// checkLayersFit refuses a profile under which saved files would have no place.
func (c *container) checkLayersFit() error {
	image, layers := c.keeping.image, c.hardened.Layers.Folders
	for _, place := range image.Layers {
		_, wasFresh := image.Sums[checkpoint.Layers+mounts.FreshUpper(place)]
		if !slices.ContainsFunc(layers, func(l spec.Layer) bool { return l.Path == place && l.Fresh == wasFresh }) {
			return fault.Refusef("give the profile's [scratch] the values that it had", "it has files in %s, which is no longer writable in the same way", place)
		}
	}
	return nil
}

// mayExist errs towards an image, since a fresh start would pass for the sandbox.
func mayExist(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// traits are what gVisor keeps in memory, and what the processes there were let in by.
func (c *container) traits() (map[checkpoint.Trait]string, error) {
	hardened := c.hardened.Spec
	// A process maps it, and each new container gets this release's.
	helper, err := checkpoint.SumOf(filepath.Join(rootfsDir(c.bundle), wire.Init.Inside()))
	if err != nil {
		return nil, err
	}
	// The rest holds from outside, under today's values.
	profile := *c.sandbox.profile
	profile.Name, profile.Description, profile.Limits.Timeout, profile.Limits.CPUs = "", "", 0, 0
	profile.Mounts, profile.Egress, profile.Ingress, profile.Audit = profiles.Mounts{}, profiles.Egress{}, profiles.Ingress{}, profiles.Audit{}
	var places []specs.Mount
	for _, m := range hardened.Mounts {
		places = append(places, specs.Mount{Destination: m.Destination, Type: m.Type, Options: m.Options})
	}
	return map[checkpoint.Trait]string{
		"the profile or a limit": profile.Digest(),
		"the syscalls":           digestOf(hardened.Linux.Seccomp),
		"the user":               digestOf(hardened.Process.User),
		"the working folder":     digestOf(hardened.Process.Cwd),
		"the mounts and scratch": digestOf(places),
		"bellglass-init":         digestOf(helper),
	}, nil
}

func digestOf[T *specs.LinuxSeccomp | specs.User | string | []specs.Mount | checkpoint.Sum](value T) string {
	text, _ := json.Marshal(value) // these types cannot fail
	return fmt.Sprintf("sha256:%x", sha256.Sum256(text))
}

// earlierEgress is for the gateway, whose addresses and certificate the processes may have cached.
func (r *restoration) earlierEgress() egress.Memory {
	if !r.hasProcesses() {
		return egress.Memory{}
	}
	return r.image.Egress
}

// runAsFillerIfAsked does not return in a process that is to restore a layer.
func runAsFillerIfAsked() {
	if os.Args[0] == mounts.FillerName {
		mounts.RunFiller()
	}
}

// keepLayers is the step of a boot that lets the layers be saved, and has them start as they were.
func (c *container) keepLayers(context.Context) error {
	if !c.isKept() {
		return nil
	}
	var from *mounts.Saved
	if box, image := c.sandbox, c.keeping.image; image != nil {
		from = &mounts.Saved{Prefix: filepath.Join(image.Dir, checkpoint.Layers), Confine: func(pid int) error {
			if box.cgroup == nil {
				return nil
			}
			return box.cgroup.Join(pid)
		}}
	}
	c.binds.KeepLayers(from)
	c.undo.armSure(c.binds.ForgetLayers)
	context.AfterFunc(c.sandbox.alive, c.binds.ForgetLayers)
	return nil
}

// startOrRestore runs a sandbox's first process, or all those of its image.
func (c *container) startOrRestore(ctx context.Context, start func() error) error {
	r := &c.keeping.restoration
	if r.image == nil {
		return start()
	}
	if err := cmp.Or(r.verified(), c.restoreHosts()); err != nil {
		return err
	}
	var err error
	if !r.filesOnly {
		err = c.restoreProcesses(ctx)
	} else if err = start(); err == nil {
		err = c.restoreScratch(ctx, filepath.Join(r.image.Dir, checkpoint.Scratch))
	}
	if err != nil || !r.resumes {
		return err
	}
	if c.isEnding() { // containerd deletes a task whose start it has lost track of
		return c.checkRunning()
	}
	// Left there, it could later pass for the state in which the sandbox ended.
	return checkpoint.Discard(r.image.Dir)
}

// restoreHosts repeats the changes of 'bellglass allow', under today's config.
func (c *container) restoreHosts() error {
	image, running := c.keeping.image, c.sandbox.egress.gateway
	if !c.keeping.resumes || running == nil || image.Opened == nil && image.Closed == nil {
		return nil
	}
	// A profile that has grown meanwhile must not open again what was closed.
	var closed []profiles.Destination
	for _, name := range image.Closed {
		named, err := c.sandbox.config.Egress.Expand(name)
		if err != nil {
			return err
		}
		closed = append(closed, named...)
	}
	stays := slices.DeleteFunc(slices.Clone(c.sandbox.egress.policy.Allow), func(d profiles.Destination) bool {
		return !slices.Contains(image.Open, d.String()) &&
			slices.ContainsFunc(closed, func(gone profiles.Destination) bool { return gone.Covers(d) || d.Covers(gone) })
	})
	_, err := c.changeHosts(wire.HostsChange{RemoveAll: true, Add: append(namesOf(stays), image.Opened...)})
	return err
}

func (c *container) restoreProcesses(ctx context.Context) error {
	box, r := c.sandbox, &c.keeping.restoration
	var relayed []int32
	r.holders = map[int32]*trace.Call{}
	for _, saved := range r.image.Calls {
		origin := c.init.origin
		if saved.Exec != "" {
			origin.Exec, origin.Trace = saved.Exec, saved.Trace
		}
		call := box.watcher.Adopt(origin, saved.PIDs)
		switch {
		case saved.Exec == "":
			box.watcher.Settle(c.init.state().call) // gVisor reports no start
			c.init.update(func(s *processState) { s.call = call })
		case saved.IsRelay:
			relayed = append(relayed, saved.PIDs...)
		case saved.Holder != 0:
			r.holders[saved.Holder] = call
		}
	}
	defer box.shield()()
	// Its own image is deleted next, so all of that must have loaded.
	if err := box.runtime.Restore(ctx, c.id, r.image.Dir, !r.resumes); err != nil {
		return fault.Failf("a host file that they hold open must still be there; or take only the files, with --files-only", "gVisor cannot restore the processes: %w", err)
	}
	if box.ports.publisher != nil {
		if err := box.runtime.SetNAT(ctx, box.id, ports.NATTable()); err != nil {
			return because(cannotPublish, err)
		}
	}
	for _, pid := range relayed {
		_ = box.runtime.SignalProcess(ctx, c.id, int(pid), unix.SIGKILL) // it may have ended by itself
	}
	return nil
}

// isHeld reports whether a process still runs that was an exec when it was saved.
func (c *container) isHeld() bool {
	if len(c.keeping.holders) == 0 {
		return false
	}
	alive := c.sandbox.watcher.Census(nil).Calls
	for pid, call := range c.keeping.holders {
		if alive[pid] == call {
			return true
		}
	}
	return false
}

// resumeTimeout counts the time that the sandbox had run before.
func (c *container) resumeTimeout() {
	if timer := c.init.state().timer; timer != nil && c.keeping.ran > 0 {
		timer.Reset(c.init.timeout.Time - c.keeping.ran)
	}
}
