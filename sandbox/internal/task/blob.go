package task

import (
	"context"
	"io"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/leases"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// storeBlob keeps a blob in containerd for as long as the context's lease.
func (c *Client) storeBlob(ctx context.Context, blob ocispec.Descriptor, source io.Reader) error {
	// containerd ends a write that another has overtaken as a success, but leases
	// the blob only to that other, who may be done with it at once.
	lease, _ := leases.FromContext(ctx)
	if err := c.api.LeasesService().AddResource(ctx, leases.Lease{ID: lease}, leases.Resource{ID: blob.Digest.String(), Type: "content"}); err != nil {
		return err
	}
	return content.WriteBlob(ctx, c.api.ContentStore(), "bellglass-"+newToken(), source, blob)
}
