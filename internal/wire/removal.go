package wire

// A client need not wait for the removal of a container that has ended. These
// name a file beside the Lifeline, in a folder that the client holds a flock on.
const (
	// RemovalOffered is made by the client, before the start.
	RemovalOffered = "offered"
	// RemovalTaken is what the shim renames it to, before it tells of the exit. Once the
	// folder is unlocked, the shim deletes the task, the container and the folder.
	RemovalTaken = "taken"
)
