package sandbox

import (
	"context"
	"encoding/json"
	"path/filepath"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/snapshot"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// savedProcesses is what a manifest says of its processes. The shim keeps the rest beside their memory.
type savedProcesses struct {
	// Volumes are the image's folders that were asked for as writable. The processes need the very same mounts.
	Volumes []string `json:"volumes,omitempty"`
}

// saveProcesses adds the memory to a draft that has its files.
func saveProcesses(ctx context.Context, box *task.Container, draft *snapshot.Draft) (json.RawMessage, error) {
	volumes, err := box.AskedVolumes(ctx)
	if err == nil {
		err = box.Save(ctx, filepath.Join(draft.Dir, snapshot.Processes))
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(savedProcesses{volumes})
}

// restoresProcesses holds where the shim restores a snapshot, files and all. saved may be nil.
func (o Options) restoresProcesses(saved *snapshot.Snapshot) bool {
	return saved != nil && saved.Processes != nil && !o.FilesOnly
}

// askForProcesses has the shim check and load them.
func askForProcesses(r *task.Request, saved *snapshot.Snapshot) error {
	var processes savedProcesses
	if err := json.Unmarshal(saved.Processes, &processes); err != nil {
		return fault.Refusef("take only its files, with --files-only", "cannot read what the snapshot %s says of its processes: %w", saved.Name, err)
	}
	r.Readable, r.Keeping.From = processes.Volumes, filepath.Join(saved.Dir, snapshot.Processes)
	return nil
}
