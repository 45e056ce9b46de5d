// Package catalog asks containerd what a container's spec does not tell.
package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	containers "github.com/containerd/containerd/api/services/containers/v1"
	contents "github.com/containerd/containerd/api/services/content/v1"
	images "github.com/containerd/containerd/api/services/images/v1"
	snapshots "github.com/containerd/containerd/api/services/snapshots/v1"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/log"
	"github.com/containerd/platforms"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/opencontainers/runtime-spec/specs-go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	patience = 10 * time.Second
	// maxDocument bounds an index, a manifest or a config, as containerd does.
	maxDocument = 4 << 20
	// maxDepth is how many of those may lead to a config.
	maxDepth = 4
)

// Catalog is a spec.Catalog. What containerd cannot answer counts as absent,
// which grants nothing.
type Catalog struct {
	// Address is containerd's socket.
	Address, Namespace, Container string
}

// ask calls do with containerd's record of the container.
func (c Catalog) ask(do func(context.Context, *grpc.ClientConn, *containers.Container) error) bool {
	return c.askWithin(patience, do) == nil
}

func (c Catalog) askWithin(limit time.Duration, do func(context.Context, *grpc.ClientConn, *containers.Container) error) error {
	ctx, cancel := context.WithTimeout(namespaces.WithNamespace(context.Background(), c.Namespace), limit)
	defer cancel()
	conn, err := grpc.NewClient("unix:"+strings.TrimPrefix(c.Address, "unix://"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err == nil {
		defer func() { _ = conn.Close() }()
		var found *containers.GetContainerResponse
		if found, err = containers.NewContainersClient(conn).Get(ctx, &containers.GetContainerRequest{ID: c.Container}); err == nil {
			err = do(ctx, conn, found.GetContainer())
		}
	}
	if err != nil {
		log.L.WithError(err).Warn("cannot ask containerd about the container")
	}
	return err
}

// Image is the name of the container's image, which is empty if it has none.
func (c Catalog) Image() (name string, ok bool) {
	ok = c.ask(func(_ context.Context, _ *grpc.ClientConn, container *containers.Container) error {
		name = container.GetImage()
		return nil
	})
	return name, ok
}

// Labels returns the container's, and those of each container in its namespace.
func (c Catalog) Labels() (own map[string]string, all []map[string]string) {
	c.ask(func(ctx context.Context, conn *grpc.ClientConn, container *containers.Container) error {
		stream, err := containers.NewContainersClient(conn).ListStream(ctx, &containers.ListContainersRequest{})
		for err == nil {
			var next *containers.ListContainerMessage
			next, err = stream.Recv()
			all = append(all, next.GetContainer().GetLabels())
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
		own = container.GetLabels()
		return nil
	})
	return own, all
}

// View returns the mount of a snapshot that is a read-only view.
func (c Catalog) View(key string) (view specs.Mount, ok bool) {
	ok = c.ask(func(ctx context.Context, conn *grpc.ClientConn, container *containers.Container) error {
		client := snapshots.NewSnapshotsClient(conn)
		stat, err := client.Stat(ctx, &snapshots.StatSnapshotRequest{Snapshotter: container.GetSnapshotter(), Key: key})
		if err != nil || stat.GetInfo().GetKind() != snapshots.Kind_VIEW {
			return errors.Join(err, fmt.Errorf("%q is no view", key))
		}
		all, err := client.Mounts(ctx, &snapshots.MountsRequest{Snapshotter: container.GetSnapshotter(), Key: key})
		if mounts := all.GetMounts(); len(mounts) == 1 {
			view = specs.Mount{Type: mounts[0].Type, Source: mounts[0].Source, Options: mounts[0].Options}
		}
		return err
	})
	return view, ok
}

// DeclaredVolumes are those in the config of the container's image.
func (c Catalog) DeclaredVolumes() (volumes []string) {
	c.ask(func(ctx context.Context, conn *grpc.ClientConn, container *containers.Container) error {
		if container.GetImage() == "" {
			return nil
		}
		found, err := images.NewImagesClient(conn).Get(ctx, &images.GetImageRequest{Name: container.GetImage()})
		next := found.GetImage().GetTarget().GetDigest()
		for depth := 0; err == nil && next != "" && depth <= maxDepth; depth++ {
			var d document
			if err = read(ctx, conn, next, &d); err == nil {
				next, volumes = d.next(), slices.Sorted(maps.Keys(d.Config.Volumes))
			}
		}
		return err
	})
	return volumes
}

// document has the fields that lead from an index to a manifest, from that to
// a config, and there to the volumes.
type document struct {
	Manifests []ocispec.Descriptor
	Config    struct {
		Digest  string
		Volumes map[string]struct{}
	}
}

func (d document) next() string {
	for _, manifest := range d.Manifests {
		if manifest.Platform == nil || platforms.DefaultStrict().Match(*manifest.Platform) {
			return manifest.Digest.String()
		}
	}
	return d.Config.Digest
}

func read(ctx context.Context, conn *grpc.ClientConn, digest string, into *document) error {
	stream, err := contents.NewContentClient(conn).Read(ctx, &contents.ReadContentRequest{Digest: digest})
	var content []byte
	for err == nil && len(content) <= maxDocument {
		var part *contents.ReadContentResponse
		part, err = stream.Recv()
		content = append(content, part.GetData()...)
	}
	if !errors.Is(err, io.EOF) {
		return errors.Join(err, fmt.Errorf("cannot read %s", digest))
	}
	return json.Unmarshal(content, into)
}
