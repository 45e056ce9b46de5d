package wire

import (
	"time"

	"github.com/containerd/typeurl/v2"
)

// Deadline travels in a task's update, in place of its limits, and replaces any
// earlier one. The container's own timeout holds beside it.
type Deadline struct {
	// After counts from the update. Zero only cancels the earlier one.
	After time.Duration `json:"after,omitempty"`
	// Freeze pauses the container then, in place of ending it.
	Freeze bool `json:"freeze,omitempty"`
}

func init() { typeurl.Register(&Deadline{}, "bellglass.io", "v1", "Deadline") }
