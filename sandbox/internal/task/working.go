package task

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
)

// NewName makes up an ID, for a caller that must know it before Create.
func NewName() string { return newToken() }

// NameIsTaken refuses a name.
func NameIsTaken(id string) error {
	return fault.Refusef("pick another name, or run 'bellglass rm "+id+"'", "the name %q is taken", id)
}

// Beside calls do beside the caller, and has Close wait for it.
func (c *Client) Beside(do func()) {
	c.chores.mu.Lock()
	defer c.chores.mu.Unlock()
	c.chores.running.Go(do)
}

// WorkingFolder says where the layer of a running container's working folder
// can be read, and where the image's root can.
func (box *Container) WorkingFolder(ctx context.Context) (layer wire.Layer, root string, err error) {
	ctx = box.client.scope(ctx)
	if err := box.Wake(ctx); err != nil {
		return layer, "", err
	}
	task, _, err := box.running(ctx)
	if err != nil {
		return layer, "", err
	}
	bundle, _, err := box.Bundle(task.Pid())
	if err != nil {
		return layer, "", fault.Failf("run it as the user that runs containerd", "cannot find the files of the sandbox %s: %w", box.ID, err)
	}
	bundle = box.client.DaemonPath(bundle)
	text, err := os.ReadFile(filepath.Join(bundle, wire.WorkingFolder))
	if errors.Is(err, fs.ErrNotExist) {
		return layer, "", fault.Refusef("start it with --review, or without --workspace from an image that has a working folder; rootless, that needs Linux 6.6",
			"the sandbox %s has no review, and its working folder is no layer of the image", box.ID)
	} else if err == nil {
		err = json.Unmarshal(text, &layer)
	}
	return layer, filepath.Join(bundle, "rootfs"), err
}
