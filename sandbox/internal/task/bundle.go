package task

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/containerd/containerd/v2/defaults"
	"github.com/opencontainers/runtime-spec/specs-go"
)

var parentLine = regexp.MustCompile(`(?m)^PPid:\s*(\d+)$`)

// Bundle returns the folder of the container's task, and the spec in it: the
// one that the runtime was given, after any change by its shim.
func (box *Container) Bundle(taskPid uint32) (string, *specs.Spec, error) {
	c := box.client
	tail := filepath.Join("io.containerd.runtime.v2.task", c.Namespace, box.ID)
	// No API names the folder. A shim works in it, but we may not see the shim.
	folders := []string{filepath.Join(defaults.DefaultStateDir, tail), filepath.Join(filepath.Dir(c.Address), tail)}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", taskPid))
	if shim := parentLine.FindSubmatch(status); shim != nil {
		if cwd, _ := os.Readlink(fmt.Sprintf("/proc/%s/cwd", shim[1])); filepath.Base(cwd) == box.ID {
			folders = append([]string{cwd}, folders...)
		}
	}
	var first error
	for _, folder := range folders {
		content, err := os.ReadFile(c.DaemonPath(filepath.Join(folder, "config.json")))
		if err == nil {
			spec := &specs.Spec{}
			return folder, spec, json.Unmarshal(content, spec)
		}
		if first == nil || errors.Is(err, os.ErrPermission) {
			first = err
		}
	}
	return "", nil, first
}
