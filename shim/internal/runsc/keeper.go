package runsc

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// ForgetHints has runsc serve a created container's binds from the host, where
// it would turn those with a hint into a tmpfs. gVisor has read the hints
// already, and so gives these very mounts to the pod's later containers. No
// flag or annotation shares a bind, so this edits the container's state.
func (r *Runtime) ForgetHints(sandbox, id string) error {
	path := filepath.Join(r.Dir, "state", id+"_sandbox:"+sandbox+".state")
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var state, box map[string]json.RawMessage
	if json.Unmarshal(content, &state) != nil || json.Unmarshal(state["sandbox"], &box) != nil || box["mountHints"] == nil {
		return errors.New("this runsc keeps its mount hints in a way that bellglass does not know; use the runsc that bellglass comes with")
	}
	box["mountHints"] = json.RawMessage(`{"mounts":{}}`)
	if state["sandbox"], err = json.Marshal(box); err != nil {
		return err
	}
	if content, err = json.Marshal(state); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

// End kills all of a container's processes, and waits for them. Unlike Delete,
// it leaves the container's gofer to serve the mounts that are still in use.
func (r *Runtime) End(ctx context.Context, sandbox, id string) error {
	const toAll = 1
	control, err := r.Control(ctx, sandbox)
	if err != nil {
		return err
	}
	defer control.Close()
	_, err = ask[struct{}](control, "Signal", struct {
		CID         string
		Signo, Mode int32
	}{id, int32(unix.SIGKILL), toAll})
	if err == nil || errors.Is(err, errDeclined) { // it may have ended by itself
		_, err = ask[uint32](control, "Wait", id)
	}
	return err
}
