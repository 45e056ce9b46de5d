package sandbox

import (
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// Port is a TCP port of a sandbox that the host can reach.
type Port struct{}

func addPorts(*task.Request, *profiles.Overrides, []Port) error { return nil }
