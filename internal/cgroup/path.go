// Package cgroup gives a sandbox a cgroup of its own, on either cgroup
// version, under the cgroupfs or the systemd driver.
package cgroup

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/containerd/cgroups/v3"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/userns"
)

const mountPoint = "/sys/fs/cgroup"

func unified() bool { return cgroups.Mode() == cgroups.Unified }

// dir is the folder of the cgroup at path, for one controller.
func dir(controller, path string) string {
	if unified() {
		return filepath.Join(mountPoint, path)
	}
	return filepath.Join(mountPoint, controller, path)
}

// scope is a cgroupsPath in the systemd driver's form, slice:prefix:name.
type scope struct{ slice, unit string }

func parseScope(cgroupsPath string) (scope, bool) {
	parts := strings.Split(cgroupsPath, ":")
	if len(parts) != 3 || strings.Contains(cgroupsPath, "/") {
		return scope{}, false
	}
	return scope{cmp.Or(parts[0], "system.slice"), parts[1] + "-" + parts[2] + ".scope"}, true
}

// scopeFor returns the scope that a sandbox at cgroupsPath needs, if any. Only
// systemd can give an ordinary user a cgroup, so a rootless one gets a scope
// even from a client that asked for a plain path.
func scopeFor(cgroupsPath string) (scope, bool) {
	if s, ok := parseScope(cgroupsPath); ok {
		return s, true
	}
	if !userns.Rootless() || !unified() || canMake(dir("", filepath.Join("/", cgroupsPath))) {
		return scope{}, false
	}
	return scope{"user.slice", "bellglass-" + rand.Text() + ".scope"}, true
}

// canMake reports whether the nearest folder that exists at or above dir is writable.
func canMake(dir string) bool {
	err := unix.Access(dir, unix.W_OK)
	if errors.Is(err, fs.ErrNotExist) {
		return canMake(filepath.Dir(dir))
	}
	return err == nil
}

// parent is where systemd keeps the slice: a-b.slice lies in a.slice.
func (s scope) parent() string {
	path := "/"
	if userns.Rootless() {
		path = fmt.Sprintf("/user.slice/user-%[1]d.slice/user@%[1]d.service", userns.Owner())
	}
	if s.slice == "-.slice" {
		return path
	}
	words := strings.Split(strings.TrimSuffix(s.slice, ".slice"), "-")
	for i := range words {
		path = filepath.Join(path, strings.Join(words[:i+1], "-")+".slice")
	}
	return path
}

// PidsCeiling is the smallest pids.max at or above a spec's cgroupsPath, or 0.
func PidsCeiling(cgroupsPath string) int64 {
	path := filepath.Join("/", cgroupsPath)
	if s, ok := scopeFor(cgroupsPath); ok {
		path = s.parent()
	}
	var ceiling int64
	for ; ; path = filepath.Dir(path) {
		if limit, err := readNumber(filepath.Join(dir("pids", path), "pids.max")); err == nil && (ceiling == 0 || limit < ceiling) {
			ceiling = max(limit, 1)
		}
		if path == "/" {
			return ceiling
		}
	}
}

// readNumber reads the first word of a file. "max" is an error.
func readNumber(file string) (int64, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	word, _, _ := strings.Cut(strings.TrimSpace(string(content)), " ")
	return strconv.ParseInt(word, 10, 64)
}

// readKeyed reads a file with a name and a number on each line. One that cannot be read is empty.
func readKeyed(file string) map[string]int64 {
	content, _ := os.ReadFile(file)
	numbers := map[string]int64{}
	for line := range strings.Lines(string(content)) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		numbers[name], _ = strconv.ParseInt(text, 10, 64)
	}
	return numbers
}
