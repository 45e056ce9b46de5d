package wire

import "github.com/containerd/typeurl/v2"

// Suspended is a container whose processes were saved, to run on at its next create.
const Suspended Reason = "suspended"

// The names in a sandbox's own folder for its suspension.
const (
	// SuspendedImage is there from the moment that the sandbox is suspended until it runs again.
	SuspendedImage = "image"
	// FilesOnlyMark, in that image, asks that only its files be restored.
	FilesOnlyMark = "files-only"
)

// Save travels in a task's update, in place of its limits, and asks the shim
// for an image of the sandbox's processes. It is as trusted as the runtime options.
type Save struct {
	// ID is chosen by the client, and is that of the Outcome which tells of a failure.
	ID string `json:"id"`
	// Dir is the folder to make. With none, the sandbox is suspended.
	Dir string `json:"dir,omitempty"`
}

func init() { typeurl.Register(&Save{}, "bellglass.io", "v1", "Save") }
