//go:build e2e

package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestLeakCheckSeesEveryKind(t *testing.T) {
	d := New(t, Options{Images: []Image{Busybox()}})
	d.Ctr("run", "--detach", "--null-io", BusyboxImage, "left", "sleep", "3600").OK(t)
	leaks, err := d.Leaks()
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range []string{"process ", "mount ", "cgroup ", "socket ", "bundle "} {
		if !slices.ContainsFunc(leaks, func(leak string) bool { return strings.HasPrefix(leak, kind) }) {
			t.Errorf("a running container shows no %sin %q", kind, leaks)
		}
	}
	// New's own check then shows that they go with the container.
	d.Ctr("task", "delete", "--force", "left").OK(t)
}

func TestNothingLeadsOut(t *testing.T) {
	marker := fmt.Sprint("/etc/bellglass-test-", os.Getpid())
	d := New(t, Options{NoContainerd: true, Files: map[string]string{marker: "private"}})
	d.Run("cat", marker).Prints(t, "private")
	if _, err := os.Stat(marker); err == nil {
		t.Errorf("%s reached the machine", marker)
	}
	d.Run("tail", "-n+2", "/proc/net/route").Prints(t, "")
	if d.WriteFile("/usr/bin/shared", "") == nil {
		t.Error("wrote to a folder of the machine")
	}
}

func TestStopRemovesEvenAPausedContainer(t *testing.T) {
	d, err := Start(Options{Images: []Image{Busybox()}})
	if err != nil {
		t.Fatal(err)
	}
	d.Ctr("run", "--detach", "--null-io", BusyboxImage, "frozen", "sleep", "3600").OK(t)
	d.Ctr("task", "pause", "frozen").OK(t)
	cgroups, err := hierarchies(filepath.Base(d.Dir))
	if err != nil {
		t.Fatal(err)
	}
	traces := []string{d.Dir, d.Path("/proc")}
	for _, h := range cgroups {
		traces = append(traces, h.dir)
	}
	wantExistence := func(want bool) {
		for _, path := range traces {
			if _, err := os.Stat(path); (err == nil) != want {
				t.Errorf("%s: exists is %t, want %t", path, err == nil, want)
			}
		}
	}
	wantExistence(true)
	if err := d.Stop(); err != nil {
		t.Error(err)
	}
	wantExistence(false)
}

func TestCommandsTimeOut(t *testing.T) {
	command := New(t, Options{NoContainerd: true}).Command("sleep", "3600")
	command.Timeout = 50 * time.Millisecond
	if result := command.Run(); result.Err == nil || result.Failure() == nil {
		t.Errorf("no timeout in %v", result)
	}
}
