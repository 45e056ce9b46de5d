package wire

// ScratchList is a file in the bundle of a kept sandbox. While the sandbox runs, it holds a Scratch as JSON.
const ScratchList = "bellglass/scratch.json"

// Scratch tells a client what a snapshot covers.
type Scratch struct {
	// Folders are the mounts whose files end with the sandbox, parents first.
	Folders []ScratchFolder `json:"folders"`
	// Room is at least what they can hold together, in bytes.
	Room int64 `json:"room"`
}

// ScratchFolder is one of them.
type ScratchFolder struct {
	Path string `json:"path"`
	// IsLayer is set unless it is one of gVisor's tmpfs mounts.
	IsLayer bool `json:"is_layer,omitempty"`
	// Upper, if any, leads to the root of all that was written over the image's files. Marks begins the names of its overlay's attributes.
	Upper string `json:"upper,omitempty"`
	Marks string `json:"marks,omitempty"`
}
