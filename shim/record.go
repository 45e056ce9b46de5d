package shim

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/cgroup"
	"github.com/bellglass/bellglass/shim/internal/runsc"
)

const recordVersion = 1

// record is what a cleanup needs to know when the shim has died. It lies in
// the bundle, and may be read by a later release than the one that wrote it.
type record struct {
	Version int `json:"version"`
	Pid     int `json:"pid,omitempty"`
	// The sandbox's parts are named only in its first container's record.
	Cgroup    string          `json:"cgroup,omitempty"`
	StartTime string          `json:"start_time,omitempty"`
	Runsc     *recordedRunsc  `json:"runsc,omitempty"`
	Exit      *recordedResult `json:"exit,omitempty"`
	Audit     *recordedAudit  `json:"audit,omitempty"`
	// Covered are the volumes of Docker's that have a layer mounted on them.
	Covered []string `json:"covered,omitempty"`

	bundle string
}

type recordedRunsc struct {
	Path     string `json:"path"`
	Platform string `json:"platform"`
}

type recordedResult struct {
	Status int       `json:"status"`
	At     time.Time `json:"at"`
}

func recordPath(bundle string) string { return filepath.Join(workDir(bundle), "record.json") }

func (r *record) save() error {
	r.Version = recordVersion
	content, err := json.Marshal(r)
	if err != nil {
		return err
	}
	// Not renameio, which syncs: this is on the start path, and need not outlive the machine.
	path := recordPath(r.bundle)
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func loadRecord(bundle string) (*record, error) {
	content, err := os.ReadFile(recordPath(bundle))
	if err != nil {
		return nil, err
	}
	r := &record{bundle: bundle}
	return r, json.Unmarshal(content, r)
}

// destroy ends a sandbox that no shim holds. It does not rely on runsc, whose
// delete blocks on a frozen sandbox and misses a half-made one.
func (r *record) destroy(ctx context.Context, id string) error {
	var err error
	if r.Cgroup != "" {
		err = cgroup.Destroy(r.Cgroup)
	} else if r.StartTime != "" && r.StartTime == startTime(r.Pid) {
		err = unix.Kill(r.Pid, unix.SIGKILL)
	}
	r.uncover()
	// Before the hooks, which may outlast containerd's patience with this call.
	err = errors.Join(err, unmountImage(r.bundle))
	if r.Runsc != nil { // for the poststop hooks
		runtime := runsc.Runtime{Path: r.Runsc.Path, Dir: workDir(r.bundle), Platform: r.Runsc.Platform, NoCgroup: r.Cgroup == ""}
		err = errors.Join(err, runtime.Delete(ctx, id))
	}
	return err
}
