package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

// interrupter ends a context at its nth write, which announces the nth step.
type interrupter struct {
	left   int
	cancel context.CancelFunc
}

func (i *interrupter) Write(line []byte) (int, error) {
	if i.left--; i.left == 0 {
		i.cancel()
	}
	return len(line), nil
}

func TestInterruptAtAnyStepUndoesAll(t *testing.T) {
	m := newMachine(t, map[string]string{mainConfig: "version = 3\n", "etc/bellglass/config.toml": "version = 1\n"})
	programs, err := openRelease(m.download)
	assert.NoError(t, err)
	defer programs.close()
	before, o := m.snapshot(), Options{AllowMounts: []string{m.download}}
	for step := 1; ; step++ {
		ctx, cancel := context.WithCancel(t.Context())
		p := m.plan(Target{Out: &interrupter{step, cancel}})
		err := p.install(ctx, o, programs, nil)
		if cancel(); step > len(p.steps) {
			assert.NoError(t, err)
			assert.Equal(t, "the number of steps", len(p.steps), 7)
			return
		}
		assert.Contains(t, fmt.Sprint(err), "every change was undone")
		m.expect(before, fmt.Sprintf("after an interrupt at %q", p.steps[step-1].summary))
	}
}

func TestFailedUpgradeKeepsTheOldRelease(t *testing.T) {
	m := newMachine(t, nil)
	assert.NoError(t, m.install(Options{}))
	installed := m.snapshot()
	assert.NoError(t, os.WriteFile(filepath.Join(m.download, wire.ShimProgram), []byte("newer"), 0o755))
	m.containerd.Address = m.path("none.sock")
	assert.Contains(t, fmt.Sprint(m.install(Options{RequireHandler: true})), "name kubelet's containerd", "every change was undone")
	m.expect(installed, "after a failed upgrade")

	assert.NoError(t, m.install(Options{}))
	assert.Equal(t, "the shim", m.read("bin/"+wire.ShimProgram), "newer")
	releases, _ := os.ReadDir(m.path("lib/releases"))
	assert.Equal(t, "the number of releases", len(releases), 1)
}

func TestJournalUndoesEachKindOfChange(t *testing.T) {
	m := newMachine(t, map[string]string{"edited": "old", "removed": "old", "relinked": "old"})
	assert.NoError(t, os.Symlink("edited", m.path("link")))
	before := m.snapshot()
	var j journal
	assert.NoError(t, errors.Join(
		j.replace(m.path("edited"), textFile([]byte("first"))),
		j.replace(m.path("edited"), textFile([]byte("second"))),
		j.replace(m.path("removed"), nil),
		j.replace(m.path("relinked"), &file{link: "edited"}),
		j.replace(m.path("link"), &file{link: "elsewhere"}),
		j.replace(m.path("new/folder/file"), textFile(nil)),
	))
	assert.Equal(t, "the edited file", m.snapshot()["edited"], strings.Replace(before["edited"], "old", "second", 1))
	assert.NoError(t, j.undo())
	m.expect(before, "after the undo")
}

func TestAllowMountEditsTheConfigOnce(t *testing.T) {
	const config = "etc/bellglass/config.toml"
	m := newMachine(t, map[string]string{config: "version = 1 # mine\n", "work/file": ""})
	before, work := m.snapshot(), m.path("work")
	for range 2 {
		assert.NoError(t, m.install(Options{AllowMounts: []string{work + ":ro"}}))
		assert.Equal(t, "the config", m.read(config), fmt.Sprintf("version = 1 # mine\n\n[mounts]\nallow = [{ path = %q, writable = false }]\n", work))
	}
	for mount, says := range map[string]string{work: "already allowed", work + "/file": "not a folder", work + "/gone": "create the folder", "/": "whole machine"} {
		assert.Contains(t, fmt.Sprint(m.install(Options{AllowMounts: []string{mount}})), says)
	}
	m.uninstall()
	m.expect(before, "after uninstall")
}
