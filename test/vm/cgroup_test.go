//go:build e2e

package vm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/assert"
)

// A cgroup is the folder of one, as the kernel shows it to the machine's root.
type cgroup string

func cgroupOf(t *testing.T, pid string) cgroup {
	t.Helper()
	line, err := os.ReadFile("/proc/" + pid + "/cgroup")
	assert.NoError(t, err)
	return cgroup(filepath.Join("/sys/fs/cgroup", strings.TrimSpace(strings.TrimPrefix(string(line), "0::"))))
}

func (c cgroup) read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(string(c), name))
	assert.NoError(t, err)
	return strings.TrimSpace(string(text))
}

func (c cgroup) wantFiles(t *testing.T, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got := c.read(t, name); got != value {
			t.Errorf("%s/%s is %q, want %q", c, name, got, value)
		}
	}
}

func (c cgroup) wantPath(t *testing.T, pattern string) {
	t.Helper()
	if matched, _ := filepath.Match("/sys/fs/cgroup/"+pattern, string(c)); !matched {
		t.Fatalf("the sandbox is in %s, want %s", c, pattern)
	}
}

// wantAllOfGVisor fails if a part of the sandbox escapes its limits.
func (c cgroup) wantAllOfGVisor(t *testing.T, id string) {
	t.Helper()
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	found := 0
	for _, path := range commands {
		line, _ := os.ReadFile(path)
		name, args, _ := strings.Cut(string(line), "\x00")
		if (name == "runsc-sandbox" || name == "runsc-gofer") && strings.Contains(args, id) {
			found++
			if got := cgroupOf(t, filepath.Base(filepath.Dir(path))); got != c {
				t.Errorf("%s is in %s, not in %s", name, got, c)
			}
		}
	}
	if found < 2 {
		t.Errorf("want a sandbox and a gofer for %s, found %d processes", id, found)
	}
}

// containerd's unit has such protection, as it does in Debian.
func (c cgroup) wantNoOOMProtection(t *testing.T) {
	t.Helper()
	for pid := range strings.FieldsSeq(c.read(t, "cgroup.procs")) {
		if score, _ := os.ReadFile("/proc/" + pid + "/oom_score_adj"); strings.HasPrefix(string(score), "-") {
			t.Errorf("the sandbox's process %s has the OOM score %s", pid, score)
		}
	}
}

// wantCores waits for a span in which the cgroup uses between least and most
// cores. Less may be a slow start; more fails at once.
func (c cgroup) wantCores(t *testing.T, least, most float64) {
	t.Helper()
	used := func() (microseconds int64) {
		_, err := fmt.Sscanf(c.read(t, "cpu.stat"), "usage_usec %d", &microseconds)
		assert.NoError(t, err)
		return microseconds
	}
	eventually(t, func() error {
		start, before := time.Now(), used()
		time.Sleep(2 * time.Second)
		cores := float64(used()-before) / float64(time.Since(start).Microseconds())
		if cores > most {
			t.Fatalf("the sandbox used %.2f cores, want at most %.2f", cores, most)
		} else if cores < least {
			return fmt.Errorf("the sandbox used %.2f cores, want at least %.2f", cores, least)
		}
		t.Logf("a busy loop used %.2f cores", cores)
		return nil
	})
}

// wantGone waits until nothing is left of a sandbox: cgroup, scope, process,
// mount or bundle.
func (c cgroup) wantGone(t *testing.T, id string) {
	t.Helper()
	dir := string(c)
	if parent := filepath.Dir(dir); strings.HasSuffix(parent, ".scope") {
		dir = parent
	}
	eventually(t, func() error {
		if _, err := os.Stat(dir); err == nil {
			return fmt.Errorf("%s is left", dir)
		}
		files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range append(files, "/proc/self/mounts") {
			text, _ := os.ReadFile(path)
			for line := range strings.Lines(string(text)) {
				if strings.Contains(line, id) {
					return fmt.Errorf("%s still names the sandbox: %.300q", path, line)
				}
			}
		}
		for _, state := range []string{"/run", userRuntime} {
			if bundles, _ := filepath.Glob(state + "/containerd/io.containerd.runtime.v2.task/*/" + id); len(bundles) > 0 {
				return fmt.Errorf("%s is left", bundles[0])
			}
		}
		if units := run("systemctl", "list-units", "--all", "--plain", "--no-legend", "*"+id+"*").OK(t); units != "" {
			return fmt.Errorf("systemd still has %s", units)
		}
		return nil
	})
}
