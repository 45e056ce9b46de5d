package task

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/containerd/containerd/v2/core/mount"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// addProgram has containerd copy a program into a container's snapshot. Unlike
// a mount, that needs no entry in mounts.allow, and shows nothing of the host.
func (c *Client) addProgram(ctx context.Context, r Request, snapshot []mount.Mount) (err error) {
	p, source := r.Program, filepath.Join(filepath.Dir(r.Shim), string(r.Program))
	if r.Shim == "" {
		source, err = c.FindProgram(p)
	}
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
	if err = c.storeBlob(ctx, blob, &layer); err == nil {
		_, err = c.api.DiffService().Apply(ctx, blob, snapshot)
	}
	if err != nil {
		return c.explain(ctx, fmt.Errorf("copy %s into the sandbox: %w", p, err))
	}
	return nil
}
