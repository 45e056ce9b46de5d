package runsc

import (
	"context"
	"fmt"
	"time"

	"github.com/bellglass/bellglass/internal/cgroup"
)

const statsTimeout = 3 * time.Second

// Usage asks gVisor what one container uses. spent is the CPU time of the whole
// sandbox, if known: gVisor's own count leaves out its work for the containers.
func (r *Runtime) Usage(ctx context.Context, sandbox, id string, spent time.Duration) (cgroup.Usage, error) {
	ctx, cancel := context.WithTimeout(ctx, statsTimeout)
	defer cancel()
	control, err := r.Control(ctx, sandbox)
	if err != nil {
		return cgroup.Usage{}, err
	}
	defer control.Close()
	defer context.AfterFunc(ctx, control.Close)()
	answer, err := ask[struct {
		Event struct {
			Data struct {
				Memory struct{ Usage struct{ Usage uint64 } }
				Pids   struct{ Current uint64 }
			}
		}
		CPUNanos map[string]uint64 `json:"containerUsage"`
	}](control, "Event", id)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("the sandbox did not answer: %w", ctx.Err())
	}
	data := answer.Event.Data
	usage := cgroup.Usage{CPUNanos: answer.CPUNanos[id], Memory: data.Memory.Usage.Usage, Processes: data.Pids.Current}
	var counted float64
	for _, nanos := range answer.CPUNanos {
		counted += float64(nanos)
	}
	if spent > 0 && counted > 0 {
		usage.CPUNanos = uint64(float64(usage.CPUNanos) / counted * float64(spent))
	}
	return usage, err
}
