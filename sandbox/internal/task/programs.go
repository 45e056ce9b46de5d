package task

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"os"
	"path"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/mount"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bellglass/bellglass/internal/wire"
)

// addProgram has containerd copy a program into a container's snapshot. Unlike
// a mount, that needs no entry in mounts.allow, and shows nothing of the host.
func (c *Client) addProgram(ctx context.Context, p wire.Program, snapshot []mount.Mount) error {
	source, err := c.FindProgram(p)
	if err != nil {
		return err
	}
	program, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	// Close reports an earlier failure.
	_ = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path.Dir(p.Inside())[1:], Mode: 0o755})
	_ = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: p.Inside()[1:], Mode: 0o755, Size: int64(len(program))})
	_, _ = archive.Write(program)
	if err := archive.Close(); err != nil {
		return err
	}
	blob := ocispec.Descriptor{MediaType: ocispec.MediaTypeImageLayer, Digest: digest.FromBytes(layer.Bytes()), Size: int64(layer.Len())}
	if err = content.WriteBlob(ctx, c.api.ContentStore(), "bellglass-"+newToken(), &layer, blob); err == nil {
		_, err = c.api.DiffService().Apply(ctx, blob, snapshot)
	}
	if err != nil {
		return c.explain(ctx, fmt.Errorf("copy %s into the sandbox: %w", p, err))
	}
	return nil
}
