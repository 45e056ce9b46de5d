package sandbox

import (
	"context"
	"slices"
	"time"

	containerd "github.com/containerd/containerd/v2/client"

	"github.com/bellglass/bellglass/sandbox/internal/task"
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
	containerd.Pausing: StatePaused, containerd.Paused: StatePaused, containerd.Unknown: StateUnknown, task.Suspended: StateSuspended,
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
	// Review is the workspace whose changes are kept aside, if any.
	Review string `json:"review,omitempty"`
}

// List returns the sandboxes from [Client.Start] and [Client.Run], oldest first.
// One that has ended stays in the list until [Client.Remove] or the next Start,
// and one with a review for as long as that lasts.
func (c *Client) List(ctx context.Context) ([]Info, error) {
	summaries, err := c.tasks.List(ctx)
	all := make([]Info, len(summaries))
	for i, s := range summaries {
		all[i] = Info{ID: s.ID, Image: s.Image, Created: s.Created, Running: s.Status == containerd.Running, State: states[s.Status], Ports: portsOf(s)}
		if s.Ending != nil {
			all[i].Reason, all[i].Detail = Reason(s.Ending.Reason), s.Ending.Detail
		}
	}
	if err != nil {
		return all, err
	}
	return c.addReviews(all)
}

// addReviews also lists those whose sandboxes are gone, as after a run or a reboot.
func (c *Client) addReviews(all []Info) ([]Info, error) {
	store, err := c.reviews()
	if err != nil {
		return all, nil // with no place for reviews, none was made
	}
	records, err := store.List()
	for _, record := range records {
		i := slices.IndexFunc(all, func(info Info) bool { return info.ID == record.Name })
		if i < 0 {
			i, all = len(all), append(all, Info{ID: record.Name, Image: record.Image, Created: record.Started, State: StateEnded})
		}
		if len(record.Folders) > 0 {
			all[i].Review = string(record.Folders[0].Path)
		}
	}
	slices.SortStableFunc(all, func(a, b Info) int { return a.Created.Compare(b.Created) })
	return all, err
}
