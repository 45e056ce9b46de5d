package runsc

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
)

// GoferPid reads a container's gofer from runsc's state file. No command
// prints it, and the file is no promise of runsc's, so a caller must be able to
// do without.
func (r *Runtime) GoferPid(sandbox, id string) (int, error) {
	content, err := os.ReadFile(filepath.Join(r.Dir, "state", id+"_sandbox:"+sandbox+".state"))
	if err != nil {
		return 0, err
	}
	var state struct{ GoferPid int }
	if json.Unmarshal(content, &state) != nil || state.GoferPid <= 0 {
		return 0, errors.New("runsc's state names no gofer")
	}
	return state.GoferPid, nil
}
