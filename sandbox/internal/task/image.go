package task

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/remotes"
	"github.com/containerd/containerd/v2/core/remotes/docker"
	hostconfig "github.com/containerd/containerd/v2/core/remotes/docker/config"
	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
)

// Progress is told how many bytes of a pull have arrived, and at its end 0 of 0.
type Progress func(done, total int64)

// image returns an unpacked image, and pulls it if containerd lacks it.
func (c *Client) image(ctx context.Context, given, snapshotter string, progress Progress) (containerd.Image, error) {
	named, err := reference.ParseDockerRef(given)
	if err != nil {
		return nil, fault.Refusef("write it in lower case, like python:3 or registry.example.com/team/tool:1", "%q is not an image's name", given)
	}
	image, err := c.api.GetImage(ctx, named.String())
	if errdefs.IsNotFound(err) {
		image, err = c.api.GetImage(ctx, given) // ctr imports under any name
	}
	if errdefs.IsNotFound(err) {
		return c.pull(ctx, named, snapshotter, progress)
	}
	var unpacked bool
	if err == nil {
		unpacked, err = image.IsUnpacked(ctx, snapshotter)
	}
	if err == nil && !unpacked {
		err = image.Unpack(ctx, snapshotter)
	}
	if errdefs.IsNotFound(err) { // containerd has only a part of it, or another platform's
		return c.pull(ctx, named, snapshotter, progress)
	} else if err != nil {
		return nil, c.explain(ctx, err)
	}
	return image, nil
}

func (c *Client) pull(ctx context.Context, named reference.Named, snapshotter string, progress Progress) (containerd.Image, error) {
	hosts := hostconfig.ConfigureHosts(ctx, hostconfig.HostOptions{HostDir: hostconfig.HostDirFromRoot(c.certsDir()), Credentials: credentials})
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
			"the image %s is not here, and %s cannot be reached: %w", named, registry, unreachable.Err)
	case errors.Is(err, docker.ErrInvalidAuthorization):
		return nil, fault.Refusef("check its name, or run 'nerdctl login "+registry+"'", "%s denies access to the image %s", registry, named)
	case errdefs.IsNotFound(err):
		return nil, fault.Refusef("check its name and tag", "%s has no image %s for this platform", registry, named)
	}
	return nil, fault.Failf("try 'nerdctl pull "+named.String()+"'", "cannot pull the image: %s", safetext.Line(err.Error()))
}

// certsDir holds each registry's mirrors and certificates, as for nerdctl.
func (c *Client) certsDir() string {
	if dir, err := os.UserConfigDir(); c.Rootless && err == nil {
		return filepath.Join(dir, "containerd/certs.d")
	}
	return "/etc/containerd/certs.d"
}

// credentials are those that 'nerdctl login' or 'docker login' has stored.
func credentials(host string) (user, secret string, err error) {
	if host == "registry-1.docker.io" {
		host = name.DefaultRegistry
	}
	registry, err := name.NewRegistry(host)
	if err != nil {
		return "", "", err
	}
	authenticator, err := authn.DefaultKeychain.Resolve(registry)
	if err != nil {
		return "", "", err
	}
	login, err := authenticator.Authorization()
	switch {
	case err != nil:
		return "", "", err
	case login.IdentityToken != "":
		return "", login.IdentityToken, nil
	}
	return login.Username, login.Password, nil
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
