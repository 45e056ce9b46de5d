package task

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// holdsNothing is true of a container that has nothing which its caller may want
// back the moment that it has ended: no name, port, volume or host folder.
func (r Request) holdsNothing() bool {
	return r.Name == "" && len(r.Ports) == 0 && !slices.ContainsFunc(r.Mounts, func(m specs.Mount) bool { return m.Type != "tmpfs" })
}

// OfferRemoval lets the shim remove, after Leave, a container that Create made from r.
func (box *Container) OfferRemoval(r Request) {
	if r.holdsNothing() {
		_ = os.WriteFile(filepath.Join(box.claim.dir.Name(), wire.RemovalOffered), nil, 0o600) // or Leave removes it
	}
}

// Leave is Remove for a container whose command has ended. It returns at once if
// the shim has taken the offer. Should the shim fail, the claim is left for a sweep.
func (box *Container) Leave(ctx context.Context) error {
	if !isLeaving(box.claim.dir.Name()) {
		return box.Remove(ctx)
	}
	return box.claim.dir.Close()
}

func isLeaving(claimDir string) bool {
	_, err := os.Lstat(filepath.Join(claimDir, wire.RemovalTaken))
	return err == nil
}

// lasting returns our containers, but for those that their shims are removing.
func (c *Client) lasting(ctx context.Context) ([]*Container, error) {
	// First, so that one whose removal ends meanwhile is left out too.
	parent, _ := c.claimsDir()
	claims, _ := os.ReadDir(parent)
	leaving := map[string]bool{}
	for _, claim := range claims {
		leaving[claim.Name()] = isLeaving(filepath.Join(parent, claim.Name()))
	}
	all, err := c.containers(ctx, labelKind)
	return slices.DeleteFunc(all, func(box *Container) bool { return leaving[claimName(box.ID, box.labels[labelClaim])] }), err
}
