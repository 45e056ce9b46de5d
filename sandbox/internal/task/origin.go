package task

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/containers"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/leases"
	"github.com/containerd/errdefs"
	"github.com/containerd/typeurl/v2"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/snapshot"
	"github.com/bellglass/bellglass/internal/wire"
)

const (
	// extensionOrigin holds a snapshot.Origin as JSON.
	extensionOrigin = "io.bellglass.origin.v1"
	// labelImage has containerd keep a container's image even if its name moves on.
	labelImage = "containerd.io/gc.ref.content.bellglass-image"
	// leasePrefix, before a snapshot's ID, names the lease that does so for it.
	leasePrefix = "bellglass-snapshot-"
)

func imageOf(image containerd.Image) snapshot.Image {
	target := image.Target()
	return snapshot.Image{Name: image.Name(), Digest: target.Digest.String(), MediaType: target.MediaType, Size: target.Size}
}

// withOrigin must follow the option that sets the labels.
func withOrigin(origin *snapshot.Origin) containerd.NewContainerOpts {
	return func(_ context.Context, _ *containerd.Client, record *containers.Container) error {
		if origin == nil || origin.Image.Digest == "" {
			return nil
		}
		text, err := json.Marshal(origin)
		record.Labels[labelImage] = origin.Image.Digest
		record.Extensions = map[string]typeurl.Any{extensionOrigin: &anypb.Any{TypeUrl: extensionOrigin, Value: text}}
		return err
	}
}

// Origin is that of the Request that made the container.
func (box *Container) Origin(ctx context.Context) (origin snapshot.Origin, err error) {
	ctx = box.client.scope(ctx)
	info, err := box.api.Info(ctx, containerd.WithoutRefreshedMetadata)
	if err != nil {
		return origin, box.client.explain(ctx, err)
	}
	kept := info.Extensions[extensionOrigin]
	if kept == nil {
		return origin, fault.Refusef("only one from 'bellglass start' can be, and none from before the upgrade that brought snapshots", "the sandbox %s cannot be saved", box.ID)
	}
	err = json.Unmarshal(kept.GetValue(), &origin)
	return origin, err
}

// Scratch says what a snapshot of the running container covers.
func (box *Container) Scratch(ctx context.Context) (scratch wire.Scratch, err error) {
	ctx = box.client.scope(ctx)
	task, _, err := box.running(ctx)
	if err != nil {
		return scratch, err
	}
	bundle, _, err := box.Bundle(task.Pid())
	var text []byte
	if err == nil {
		text, err = os.ReadFile(filepath.Join(box.client.DaemonPath(bundle), wire.ScratchList))
		if errors.Is(err, fs.ErrNotExist) {
			return scratch, fault.Failf(fault.AskDoctor, "the shim of the sandbox %s is too old for snapshots", box.ID)
		}
	}
	if err != nil {
		return scratch, fault.Failf("run it as the user that runs containerd", "cannot find the files of the sandbox %s: %w", box.ID, err)
	}
	err = json.Unmarshal(text, &scratch)
	return scratch, err
}

// ImageSize is how many bytes the container's image holds, unpacked.
func (box *Container) ImageSize(ctx context.Context) (size int64, err error) {
	ctx = box.client.scope(ctx)
	record, err := box.api.Info(ctx, containerd.WithoutRefreshedMetadata)
	layers := box.client.api.SnapshotService(record.Snapshotter)
	for key := record.SnapshotKey; key != "" && err == nil; {
		usage, failed := layers.Usage(ctx, key)
		info, lost := layers.Stat(ctx, key)
		key, size, err = info.Parent, size+usage.Size, errors.Join(failed, lost)
	}
	return size, err
}

// HoldImage keeps an image in containerd until ReleaseImage, whatever becomes of its name.
func (c *Client) HoldImage(ctx context.Context, id string, image snapshot.Image) error {
	ctx = c.scope(ctx)
	lease, err := c.api.LeasesService().Create(ctx, leases.WithID(leasePrefix+id))
	if err == nil {
		err = c.api.LeasesService().AddResource(ctx, lease, leases.Resource{ID: image.Digest, Type: "content"})
	}
	if err != nil {
		return c.explain(ctx, err)
	}
	return nil
}

// ReleaseImage undoes HoldImage, if that was called, even if ctx has ended.
func (c *Client) ReleaseImage(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.scope(ctx)), choreTimeout)
	defer cancel()
	if err := ignoreNotFound(c.api.LeasesService().Delete(ctx, leases.Lease{ID: leasePrefix + id})); err != nil {
		return c.explain(ctx, err)
	}
	return nil
}

// NameImage returns a name for that very image: its own, or else one with its
// digest, by which Create pulls it if containerd no longer has it.
func (c *Client) NameImage(ctx context.Context, image snapshot.Image) (string, error) {
	ctx = c.scope(ctx)
	target := ocispec.Descriptor{MediaType: image.MediaType, Digest: digest.Digest(image.Digest), Size: image.Size}
	if named, err := c.api.ImageService().Get(ctx, image.Name); err == nil && named.Target.Digest == target.Digest {
		return image.Name, nil
	}
	named, err := parseImage(image.Name)
	if err != nil {
		return "", err
	}
	name := named.Name() + "@" + image.Digest
	if _, err = c.api.ContentStore().Info(ctx, target.Digest); err == nil {
		_, err = c.api.ImageService().Create(ctx, images.Image{Name: name, Target: target})
	}
	if ignoreNotFound(err) != nil && !errdefs.IsAlreadyExists(err) {
		return "", c.explain(ctx, err)
	}
	return name, nil
}
