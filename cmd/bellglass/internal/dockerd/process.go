package dockerd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultConfig = "/etc/docker/daemon.json"
	// The socket would not tell the pid: under systemd, it is systemd's.
	pidFile = "/var/run/docker.pid"
)

// Process is dockerd. Its PID is 0 if none is known to run.
type Process struct {
	PID  int
	args []string
}

// FindProcess goes by the usual pid file.
func FindProcess() Process {
	text, _ := os.ReadFile(pidFile)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if args := strings.Split(string(line), "\x00"); filepath.Base(args[0]) == "dockerd" {
		return Process{pid, args}
	}
	return Process{}
}

// Flag returns the value of one of its flags, or "".
func (p Process) Flag(name string) string {
	for i, arg := range slices.Backward(p.args) {
		if value, joined := strings.CutPrefix(arg, name+"="); joined {
			return value
		} else if arg == name && i+1 < len(p.args) {
			return p.args[i+1]
		}
	}
	return ""
}

// Config is the path of its daemon.json.
func (p Process) Config() string {
	switch path := p.Flag("--config-file"); {
	case path == "":
		return defaultConfig
	case filepath.IsAbs(path):
		return path
	default:
		cwd, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", p.PID))
		return filepath.Join(cwd, path)
	}
}
