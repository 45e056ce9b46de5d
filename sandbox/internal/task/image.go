package task

import (
	"context"
	"errors"
	"net/url"
	"sync"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/remotes"
	"github.com/containerd/containerd/v2/core/remotes/docker"
	hostconfig "github.com/containerd/containerd/v2/core/remotes/docker/config"
	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/opencontainers/image-spec/identity"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
)

// Progress is told how many bytes of a pull have arrived, and at its end 0 of 0.
type Progress func(done, total int64)

// Pulled is an image as containerd has it.
type Pulled struct{ Name, Digest string }

// Pull gets and unpacks what an image's name stands for now, even if containerd has an older one.
func (c *Client) Pull(ctx context.Context, given string, progress Progress) (Pulled, error) {
	ctx = c.scope(ctx)
	named, err := parseImage(given)
	if err != nil {
		return Pulled{}, err
	}
	snapshotter, err := c.snapshotter(ctx, Request{})
	if err != nil {
		return Pulled{}, c.explain(ctx, err)
	}
	image, err := c.pull(ctx, named, snapshotter, progress, "cannot be pulled, since")
	if err != nil {
		return Pulled{}, err
	}
	return Pulled{image.Name(), image.Target().Digest.String()}, nil
}

func parseImage(given string) (reference.Named, error) {
	named, err := reference.ParseDockerRef(given)
	if err != nil {
		return nil, fault.Refusef("write it in lower case, like python:3 or registry.example.com/team/tool:1", "%q is not an image's name", given)
	}
	return named, nil
}

// image returns an unpacked image with its config, and pulls it if containerd lacks it.
func (c *Client) image(ctx context.Context, given, snapshotter string, progress Progress) (_ containerd.Image, config ocispec.Image, err error) {
	named, err := parseImage(given)
	if err != nil {
		return nil, config, err
	}
	image, err := c.api.GetImage(ctx, named.String())
	if errdefs.IsNotFound(err) {
		image, err = c.api.GetImage(ctx, given) // ctr imports under any name
	}
	if err == nil {
		config, err = image.Spec(ctx)
	}
	if err == nil {
		// Not IsUnpacked, which would read the manifest and the config again.
		if _, err = c.api.SnapshotService(snapshotter).Stat(ctx, identity.ChainID(config.RootFS.DiffIDs).String()); errdefs.IsNotFound(err) {
			err = image.Unpack(ctx, snapshotter)
		}
	}
	if errdefs.IsNotFound(err) { // containerd has none of it, only a part, or another platform's
		if image, err = c.pull(ctx, named, snapshotter, progress, "is not here, and"); err != nil {
			return nil, config, err
		}
		config, err = image.Spec(ctx)
	}
	if err != nil {
		return nil, config, c.explain(ctx, err)
	}
	return image, config, nil
}

// pull says plight of the image if its registry cannot be reached.
func (c *Client) pull(ctx context.Context, named reference.Named, snapshotter string, progress Progress, plight string) (containerd.Image, error) {
	hosts := hostconfig.ConfigureHosts(ctx, hostconfig.HostOptions{HostDir: c.hostDir, Credentials: credentials})
	options := []containerd.RemoteOpt{
		containerd.WithResolver(docker.NewResolver(docker.ResolverOptions{Hosts: hosts})),
		containerd.WithPullUnpack, containerd.WithPullSnapshotter(snapshotter),
	}
	if progress != nil {
		meter := &pullMeter{client: c, blobs: map[string]ocispec.Descriptor{}}
		options = append(options, containerd.WithImageHandler(images.HandlerFunc(meter.add)))
		defer meter.start(ctx, progress)()
	}
	image, err := c.api.Pull(ctx, named.String(), options...)
	if err == nil || ctx.Err() != nil {
		return image, ctx.Err()
	}
	registry := reference.Domain(named)
	switch unreachable, isUnreachable := errors.AsType[*url.Error](err); {
	case isUnreachable:
		return nil, fault.Failf("check its name and the network, or import it with 'nerdctl load'",
			"the image %s %s %s cannot be reached: %w", named, plight, registry, unreachable.Err)
	case errors.Is(err, docker.ErrInvalidAuthorization):
		return nil, fault.Refusef("check its name, or run 'nerdctl login "+registry+"'", "%s denies access to the image %s", registry, named)
	case errdefs.IsNotFound(err):
		return nil, fault.Refusef("check its name and tag", "%s has no image %s for this platform", registry, named)
	}
	return nil, fault.Failf("try 'nerdctl pull "+named.String()+"'", "cannot pull the image: %s", safetext.Line(err.Error()))
}

// pullMeter adds up the blobs of one pull.
type pullMeter struct {
	client *Client

	mu    sync.Mutex // guards blobs
	blobs map[string]ocispec.Descriptor
}

// add notes a blob, by its download's name, when the download begins.
func (m *pullMeter) add(ctx context.Context, blob ocispec.Descriptor) ([]ocispec.Descriptor, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.blobs[remotes.MakeRefKey(ctx, blob)] = blob
	return nil, nil
}

// start reports progress until stop is called.
func (m *pullMeter) start(ctx context.Context, progress Progress) (stop func()) {
	stopping := make(chan struct{})
	var reporting sync.WaitGroup
	reporting.Go(func() {
		defer progress(0, 0)
		for {
			if done, total := m.measure(ctx); total > 0 {
				progress(done, total)
			}
			select {
			case <-stopping:
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	return func() {
		close(stopping)
		reporting.Wait()
	}
}

func (m *pullMeter) measure(ctx context.Context) (done, total int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	store := m.client.api.ContentStore()
	for key, blob := range m.blobs {
		total += blob.Size
		if status, err := store.Status(ctx, key); err == nil {
			done += status.Offset
		} else if _, err := store.Info(ctx, blob.Digest); err == nil {
			done += blob.Size
		}
	}
	return done, total
}
