package task

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	runtimeoptions "github.com/containerd/containerd/api/types/runtimeoptions/v1"
	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/containers"
	"github.com/containerd/containerd/v2/core/leases"
	"github.com/containerd/containerd/v2/core/mount"
	"github.com/containerd/containerd/v2/defaults"
	"github.com/containerd/containerd/v2/pkg/oci"
	"github.com/containerd/errdefs"
	"github.com/opencontainers/image-spec/identity"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/snapshot"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

// Request describes a container.
type Request struct {
	// Name becomes the ID. If empty, one is made up.
	Name string
	// Image may be empty, for a root that holds only Program.
	Image    string
	Progress Progress
	// Program, if any, is put at Program.Inside().
	Program wire.Program
	// Runtime is ours if empty. Another gets no Settings.
	Runtime  string
	Settings []byte
	// Shim, if any, is the file to run as our runtime. Program lies beside it.
	Shim string
	// Kept marks a sandbox that outlives the call.
	Kept bool
	// Keeping is for such a one. Create adds its Suspension.
	Keeping profiles.Keeping
	// Trace, if any, marks its audit records.
	Trace string
	// Annotations are for our runtime alone.
	Annotations map[string]string
	// These add to the image's own, or replace them.
	Args, Env []string
	Dir, User string
	Terminal  bool
	Mounts    []specs.Mount
	// Readable folders count as the image's volumes, whose files become the user's.
	Readable []string
	// Entrypoint keeps the image's before Args.
	Entrypoint bool
	// Volumes names those among Mounts, for UsersOf.
	Volumes []string
	// Ports are those that Settings publish, for List.
	Ports []string
	// Reviewed counts the first Mounts that a review, if any, is of.
	Reviewed int
	// Origin, if any, is kept for a snapshot. Create fills in its image.
	Origin *snapshot.Origin
}

// Create makes a container, with no task yet. The caller must end with Remove,
// or with Keep.
func (c *Client) Create(ctx context.Context, r Request) (_ *Container, err error) {
	ctx, token := c.scope(ctx), newToken()
	id := cmp.Or(r.Name, token)
	if err := CheckName("name", id); err != nil {
		return nil, err
	}
	if r.Name != "" {
		c.sweep(ctx, id)
	}
	c.sweepBeside()
	snapshotter, err := c.snapshotter(ctx, r)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	record := containers.Container{Snapshotter: snapshotter, SnapshotKey: "bellglass-" + token}
	var config ocispec.Image
	if r.Image != "" {
		var image containerd.Image
		if image, config, err = c.image(ctx, r.Image, snapshotter, r.Progress); err != nil {
			return nil, err
		}
		if record.Image = image.Name(); r.Origin != nil {
			r.Origin.Image = imageOf(image)
		}
	}

	box := &Container{ID: id, client: c, image: config.Config, labels: map[string]string{labelKind: kindOf(r.Kept), labelClaim: token}}
	if len(r.Ports) > 0 {
		box.labels[labelPorts] = strings.Join(r.Ports, " ")
	}
	for _, name := range r.Volumes {
		box.labels[labelVolume+name] = "used"
	}
	if err := box.planSuspension(&r); err != nil {
		return nil, err
	}
	if box.claim, err = c.newClaim(id, token); err != nil {
		return nil, err
	}
	// From here on each step is short, and one cut short might leave its work behind.
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	if err := box.create(ctx, r, record, config); err != nil {
		// The record may be there even so.
		box.claim.release(ignoreNotFound(c.removeIfClaimed(ctx, id, token)))
		return nil, err
	}
	return box, nil
}

func (c *Client) removeIfClaimed(ctx context.Context, id, token string) error {
	box, err := c.load(ctx, id)
	if err != nil || box.labels[labelClaim] != token {
		return err
	}
	return box.Remove(ctx)
}

func (c *Client) snapshotter(ctx context.Context, r Request) (string, error) {
	if r.Shim != "" {
		return "native", nil // it works on any filesystem, and we cannot tell which one kubelet uses
	}
	if name := os.Getenv("CONTAINERD_SNAPSHOTTER"); name != "" {
		return name, nil
	}
	name, err := c.api.GetLabel(ctx, defaults.DefaultSnapshotterNSLabel)
	return cmp.Or(name, defaults.DefaultSnapshotter), err
}

func (box *Container) create(ctx context.Context, r Request, record containers.Container, image ocispec.Image) error {
	c := box.client
	var snapshot []mount.Mount
	prepare := func() (err error) {
		snapshot, err = c.api.SnapshotService(record.Snapshotter).Prepare(ctx, record.SnapshotKey, identity.ChainID(image.RootFS.DiffIDs).String())
		if err != nil {
			return c.explain(ctx, err)
		}
		return nil
	}
	// Until a container holds them, only a lease keeps the snapshot and the program.
	// That costs two writes to the disk, so where it can, the container comes first.
	needsFiles := r.Program != "" || needsLookup(cmp.Or(r.User, image.Config.User))
	if needsFiles {
		leased, endLease, err := c.api.WithLease(ctx, leases.WithRandomID(), leases.WithExpiration(time.Hour))
		if err != nil {
			return c.explain(ctx, err)
		}
		defer func() { _ = endLease(leased) }() // or it expires
		ctx = leased
		if err = prepare(); err == nil && r.Program != "" {
			err = c.addProgram(ctx, r, snapshot)
		}
		if err != nil {
			return err
		}
	}
	spec, err := box.newSpec(ctx, r, snapshot)
	if err != nil {
		return err
	}
	box.User = spec.Process.User
	options := &runtimeoptions.Options{ConfigBody: r.Settings}
	if options.ConfigPath, err = daemon.OwnConfig(); err != nil {
		return err
	}
	name := cmp.Or(r.Shim, r.Runtime, wire.Runtime)
	runtime := containerd.WithRuntime(name, options)
	// A shim on trial is called as kubelet will call it, with no options.
	if !r.isOurs() || r.Shim != "" && options.ConfigPath == "" {
		runtime = containerd.WithRuntime(name, nil)
	}
	unlock, err := c.lockName(ctx, box.ID, unix.F_WRLCK)
	if err != nil {
		return err
	}
	defer unlock()
	record.ID, record.Labels = box.ID, box.labels
	box.api, err = c.newContainer(ctx, record, runtime, containerd.WithSpec(spec), withOrigin(r.Origin))
	switch {
	case errdefs.IsAlreadyExists(err):
		return NameIsTaken(box.ID)
	case err != nil:
		return c.explain(ctx, err)
	case needsFiles:
		return nil
	}
	return prepare()
}

// newContainer is containerd's NewContainer, without the lease that it would take.
func (c *Client) newContainer(ctx context.Context, record containers.Container, options ...containerd.NewContainerOpts) (containerd.Container, error) {
	for _, option := range options {
		if err := option(ctx, c.api, &record); err != nil {
			return nil, err
		}
	}
	if _, err := c.api.ContainerService().Create(ctx, record); err != nil {
		return nil, err
	}
	return c.api.LoadContainer(ctx, record.ID)
}

func (r Request) isOurs() bool { return r.Runtime == "" || r.Runtime == wire.Runtime }

// newSpec is what ctr would ask for. Hardening it is the shim's job.
func (box *Container) newSpec(ctx context.Context, r Request, snapshot []mount.Mount) (*specs.Spec, error) {
	c, id, image := box.client, box.ID, box.image
	spec, err := oci.GenerateSpec(ctx, c.api, &containers.Container{ID: id},
		oci.WithDefaultPathEnv, oci.WithEnv(image.Env), oci.WithEnv(r.Env), oci.WithMounts(r.Mounts))
	if err != nil {
		return nil, err
	}
	process := spec.Process
	if process.Args, err = box.Command(r.Args, r.Entrypoint); err != nil {
		return nil, err
	}
	process.Cwd, process.Terminal = cmp.Or(r.Dir, image.WorkingDir, "/"), r.Terminal
	nameTerminal(process)
	if process.User, err = c.resolveUser(cmp.Or(r.User, image.User), snapshot); err != nil {
		return nil, err
	}
	switch {
	case r.isOurs():
		process.Rlimits = nil // the profile's
		spec.Annotations = map[string]string{wire.AnnotationVolumes: joinVolumes(slices.AppendSeq(r.Readable, maps.Keys(image.Volumes)))}
		maps.Copy(spec.Annotations, r.Annotations)
		if r.Trace != "" {
			spec.Annotations[wire.AnnotationTrace] = r.Trace
		}
		if daemon.UsesSystemd() {
			spec.Linux.CgroupsPath = c.slice() + ":bellglass:" + c.Namespace + "-" + id
		}
	case c.Rootless:
		spec.Linux.CgroupsPath, spec.Linux.Resources = "", nil
	}
	return spec, nil
}

// nameTerminal gives a process with a terminal a TERM, unless it has one.
func nameTerminal(process *specs.Process) {
	if process.Terminal && !slices.ContainsFunc(process.Env, func(entry string) bool { return strings.HasPrefix(entry, "TERM=") }) {
		process.Env = append(process.Env, "TERM=xterm")
	}
}

// joinVolumes leaves out a path with a comma, which would be read as two others.
func joinVolumes(paths []string) string {
	var listed []string
	for _, dir := range paths {
		if !strings.Contains(dir, ",") {
			listed = append(listed, path.Join("/", dir))
		}
	}
	slices.Sort(listed)
	return strings.Join(slices.Compact(listed), ",")
}

// Command completes args from the image of a container that Create returned.
func (box *Container) Command(args []string, entrypoint bool) ([]string, error) {
	if len(args) == 0 {
		args, entrypoint = box.image.Cmd, true
	}
	if entrypoint {
		args = slices.Concat(box.image.Entrypoint, args)
	}
	if len(args) == 0 {
		return nil, fault.Refusef("give one after the image's name", "the image has no command of its own")
	}
	return args, nil
}

func (c *Client) slice() string {
	if c.Rootless {
		return "user.slice"
	}
	return "system.slice"
}
