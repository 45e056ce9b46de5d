package mcp

import (
	"context"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/sandbox"
)

var diffTool = &mcp.Tool{
	Name:        "diff",
	Description: "Show your changes to the working folder as a patch. They reach the user's files only when the user applies them.",
	Annotations: readOnly,
}

type diffArguments struct {
	Paths []string `json:"paths,omitempty" jsonschema:"show only these files and folders"`
}

var errPatchTooLong = errors.New("the patch is too long")

// patchStart stops a diff once it holds all that a model gets.
type patchStart struct{ text []byte }

func (p *patchStart) Write(more []byte) (int, error) {
	n := min(len(more), maxOutput-len(p.text))
	if p.text = append(p.text, more[:n]...); n < len(more) {
		return n, errPatchTooLong
	}
	return n, nil
}

// diff leaves Remember unset: what a model has read must not count as read by the person.
func diff(ctx context.Context, c *call, in diffArguments) error {
	c.client.Note(ctx, c.box.id, diffTool.Name)
	var patch patchStart
	changes, err := c.client.Diff(ctx, c.box.id, sandbox.DiffOptions{Paths: in.Paths, Patch: &patch, NoBinary: true})
	c.write(string(patch.text))
	isCut := err != nil && len(patch.text) == maxOutput
	if isCut {
		c.note("the patch is cut short, and a list of the changed paths follows it; name some in paths")
		changes, err = c.client.Diff(ctx, c.box.id, sandbox.DiffOptions{Paths: in.Paths})
	}
	if err != nil {
		return err
	}
	remark := func(kind, path, detail string) { c.line(safetext.Line(fmt.Sprintf("%s: %s (%s)", kind, path, detail))) }
	for _, change := range changes.Files {
		if change.NotInPatch != "" {
			remark("not in the patch", change.Path, change.NotInPatch)
		} else if isCut {
			remark("changed", change.Path, fmt.Sprintf("+%d -%d", change.Added, change.Removed))
		}
	}
	for _, ref := range changes.Refs {
		remark("git", ref.Path, "moved")
	}
	for _, held := range changes.HeldBack {
		remark("never applied", held.Path, held.Reason)
	}
	for _, conflict := range changes.Conflicts {
		remark("conflict", conflict.Path, conflict.Reason)
	}
	if len(changes.Files)+len(changes.Refs) == 0 {
		c.note("there are no changes to apply")
	} else {
		c.note("the user can see these with 'bellglass diff %s', and take them with 'bellglass apply %[1]s'", c.box.id)
	}
	return nil
}
