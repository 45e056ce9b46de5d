package harness

import (
	"os"
	"strconv"
	"strings"
)

// A Process is one of the machine's processes inside a daemon's namespaces.
type Process struct {
	// PID is the number that containerd, and commands run inside, know it by.
	PID  int
	Name string
	Args []string
}

// Processes lists every process inside, zombies included.
func (d *Daemon) Processes() ([]Process, error) {
	entries, err := os.ReadDir(d.Path("/proc"))
	if err != nil {
		return nil, err
	}
	var processes []Process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		name, err := os.ReadFile(d.Path("/proc/" + entry.Name() + "/comm"))
		if err != nil {
			continue // It has just ended.
		}
		args, _ := os.ReadFile(d.Path("/proc/" + entry.Name() + "/cmdline"))
		processes = append(processes, Process{
			PID:  pid,
			Name: strings.TrimSpace(string(name)),
			Args: strings.Split(strings.TrimRight(string(args), "\x00"), "\x00"),
		})
	}
	return processes, nil
}
