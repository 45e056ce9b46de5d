package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/containerd/containerd/v2/cmd/containerd/server/config"
	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/install/containerd"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

// TestMain lets the test program stand in for `containerd --config FILE config dump`.
func TestMain(m *testing.M) {
	if os.Args[0] == "containerd" {
		if err := dumpConfig(os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			syscall.Exit(1)
		}
		syscall.Exit(0) // os.Exit waits a second under the race detector
	}
	os.Exit(m.Run())
}

// dumpConfig reads and merges files with containerd's own code. It lacks the
// plugins' defaults and migrations, which test/install covers.
func dumpConfig(path string) error {
	var merged config.Config
	if err := config.LoadConfig(context.Background(), path, &merged); err != nil {
		return err
	}
	return toml.NewEncoder(os.Stdout).Encode(merged)
}

const mainConfig = "etc/containerd/config.toml"

// A machine is a folder that stands for the root, with a containerd that is not running.
type machine struct {
	t              *testing.T
	root, download string
	containerd     containerd.Service
}

func newMachine(t *testing.T, files map[string]string) *machine {
	self, err := os.Executable()
	assert.NoError(t, err)
	m := &machine{t: t, root: t.TempDir(), download: t.TempDir()}
	m.containerd = containerd.Service{Config: m.path(mainConfig), Binary: self, Version: "2.x", Major: 2}
	for name, text := range files {
		m.write(name, text)
	}
	for _, name := range []string{wire.ShimProgram, cliName, runscName} {
		assert.NoError(t, os.WriteFile(filepath.Join(m.download, name), []byte(name), 0o755))
	}
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.root, name) }

func (m *machine) write(name, text string) {
	m.t.Helper()
	assert.NoError(m.t, errors.Join(os.MkdirAll(filepath.Dir(m.path(name)), 0o755), os.WriteFile(m.path(name), []byte(text), 0o640)))
}

func (m *machine) read(name string) string {
	m.t.Helper()
	text, err := os.ReadFile(m.path(name))
	assert.NoError(m.t, err)
	return string(text)
}

func (m *machine) plan(target Target) *plan {
	m.t.Helper()
	if target.Out == nil {
		target.Out = io.Discard
	}
	l := layout{binDir: m.path("bin"), libDir: m.path("lib/releases"), configDir: m.path("etc/bellglass"), stateDir: m.path("var/install")}
	record, err := loadRecord(l.stateDir)
	assert.NoError(m.t, err)
	return &plan{Target: target, layout: l, daemon: &m.containerd, record: record}
}

func (m *machine) install(o Options) error {
	m.t.Helper()
	programs, err := openRelease(m.download)
	assert.NoError(m.t, err)
	defer programs.close()
	return m.plan(o.Target).install(m.t.Context(), o, programs, nil)
}

func (m *machine) uninstall() {
	m.t.Helper()
	assert.NoError(m.t, m.plan(Target{}).uninstall(m.t.Context()))
}

// snapshot holds the mode and the content of every path.
func (m *machine) snapshot() map[string]string {
	m.t.Helper()
	all := map[string]string{}
	assert.NoError(m.t, filepath.Walk(m.root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.ReadFile(path)
		link, _ := os.Readlink(path)
		all[strings.TrimPrefix(path, m.root+"/")] = fmt.Sprintf("%s %s %s", info.Mode(), link, content)
		return nil
	}))
	return all
}

func (m *machine) expect(want map[string]string, when string) {
	m.t.Helper()
	if diff := cmp.Diff(want, m.snapshot()); diff != "" {
		m.t.Errorf("%s, the machine differs:\n%s", when, diff)
	}
}
