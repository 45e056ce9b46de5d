package cgroup

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/containerd/cgroups/v3"
	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/bellglass/bellglass/internal/userns"
)

const scopeTimeout = 30 * time.Second

// holder is an idle process that keeps a systemd scope alive. A scope needs a
// process to start, and vanishes with its last one, taking along the count of
// OOM kills before anyone has read it. The holder ends when its pipe closes,
// so also when the shim dies.
type holder struct {
	pipe      *os.File
	scopePath string
}

// startScope has systemd delegate a cgroup to us. One made behind its back
// could lose its controllers, and so its limits, at the next reload.
func startScope(ctx context.Context, s scope) (_ *holder, err error) {
	ctx, cancel := context.WithTimeout(ctx, scopeTimeout)
	defer cancel()
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	defer func() {
		if err != nil {
			_ = w.Close()
		}
	}()
	cat := exec.Command("cat")
	cat.Stdin, cat.Dir, cat.SysProcAttr = r, "/", &syscall.SysProcAttr{Setsid: true}
	if err := cat.Start(); err != nil {
		return nil, err
	}
	pid := cat.Process.Pid
	_ = cat.Process.Release() // the shim reaps every child

	if err := startUnit(ctx, s, pid); err != nil {
		return nil, err
	}
	legacy, path, err := cgroups.ParseCgroupFileUnified(fmt.Sprintf("/proc/%d/cgroup", pid))
	if err != nil {
		return nil, err
	}
	if !unified() {
		path = legacy["name=systemd"]
	}
	if filepath.Base(path) != s.unit {
		return nil, fmt.Errorf("systemd left its process in the cgroup %s", path)
	}
	if unified() {
		// A cgroup that shares out controllers may hold no process itself.
		leaf := dir("", filepath.Join(path, "holder"))
		if err := os.Mkdir(leaf, 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(leaf, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0); err != nil {
			return nil, err
		}
	}
	return &holder{w, path}, nil
}

func startUnit(ctx context.Context, s scope, pid int) error {
	conn, err := connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	result := make(chan string, 1)
	_, err = conn.StartTransientUnitContext(ctx, s.unit, "fail", []systemd.Property{
		systemd.PropDescription("bellglass sandbox"),
		systemd.PropSlice(s.slice),
		systemd.PropPids(uint32(pid)),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "DefaultDependencies", Value: dbus.MakeVariant(false)},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
		// The limit is set below the scope; systemd's default might be lower.
		{Name: "TasksMax", Value: dbus.MakeVariant(uint64(math.MaxUint64))},
	}, result)
	if err != nil {
		return err
	}
	select {
	case outcome := <-result:
		if outcome != "done" {
			return fmt.Errorf("systemd's job ended as %q", outcome)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// connect reaches the system's manager, or the user's under rootless containerd.
func connect(ctx context.Context) (*systemd.Conn, error) {
	if !userns.Rootless() {
		return systemd.NewWithContext(ctx)
	}
	address := cmp.Or(os.Getenv("DBUS_SESSION_BUS_ADDRESS"), "unix:path="+os.Getenv("XDG_RUNTIME_DIR")+"/bus")
	return systemd.NewConnection(func() (*dbus.Conn, error) {
		conn, err := dbus.Dial(address, dbus.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		// The bus knows us by the uid outside the namespace.
		if err = conn.Auth([]dbus.Auth{dbus.AuthExternal(fmt.Sprint(userns.Owner()))}); err == nil {
			err = conn.Hello()
		}
		if err != nil {
			_ = conn.Close()
			return nil, err
		}
		return conn, nil
	})
}

// release ends the scope, and gives systemd a moment to remove it: a restarted
// container needs the same name.
func (h *holder) release() {
	_ = h.pipe.Close()
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if _, err := os.Stat(dir("systemd", h.scopePath)); err != nil {
			return
		}
	}
}
