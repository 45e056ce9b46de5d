package sandbox

import (
	"context"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
)

// State says how far a sandbox is in its life.
type State string

// The states.
const (
	StateStarting State = "starting"
	StateRunning  State = "running"
	StatePaused   State = "paused"
	StateEnded    State = "ended"
	// StateUnknown is that of a sandbox whose shim does not answer.
	StateUnknown State = "unknown"
)

var states = map[containerd.ProcessStatus]State{
	containerd.Created: StateStarting, containerd.Running: StateRunning, containerd.Stopped: StateEnded,
	containerd.Pausing: StatePaused, containerd.Paused: StatePaused, containerd.Unknown: StateUnknown,
}

// Info describes a sandbox. As JSON it is what 'bellglass ps --json' lists.
type Info struct {
	ID      string    `json:"id"`
	Image   string    `json:"image"`
	Created time.Time `json:"created"`
	Running bool      `json:"running"`
	State   State     `json:"state"`
	// Reason says why it has ended, and Detail says so in a sentence. Neither
	// outlasts a restart of containerd.
	Reason Reason `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Ports are those that it holds on the host.
	Ports []Port `json:"ports,omitempty"`
}

// List returns the sandboxes from [Client.Start] and [Client.Run], oldest first.
// One that has ended stays in the list until [Client.Remove] or the next Start.
func (c *Client) List(ctx context.Context) ([]Info, error) {
	summaries, err := c.tasks.List(ctx)
	all := make([]Info, len(summaries))
	for i, s := range summaries {
		all[i] = Info{ID: s.ID, Image: s.Image, Created: s.Created, Running: s.Status == containerd.Running, State: states[s.Status], Ports: portsOf(s)}
		if s.Ending != nil {
			all[i].Reason, all[i].Detail = Reason(s.Ending.Reason), s.Ending.Detail
		}
	}
	return all, err
}
