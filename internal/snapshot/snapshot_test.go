package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/savedtree"
	"github.com/bellglass/bellglass/test/assert"
)

// newStore is on a disk, which the folder for temporary files may not be.
func newStore(t *testing.T) Store {
	t.Helper()
	t.Setenv("TMPDIR", "/var/tmp")
	return Store(t.TempDir())
}

func sealed(t *testing.T, store Store, content string) *Draft {
	t.Helper()
	draft, err := store.Begin()
	assert.NoError(t, err)
	t.Cleanup(draft.Close)
	assert.NoError(t, os.WriteFile(filepath.Join(draft.Dir, Files), []byte(content), 0o644))
	assert.NoError(t, draft.Seal(Manifest{Sandbox: content}))
	return draft
}

func sweep(t *testing.T, store Store) (released []string) {
	t.Helper()
	assert.NoError(t, store.Sweep(func(id string) error {
		released = append(released, id)
		return nil
	}))
	slices.Sort(released)
	return released
}

func TestTheFirstCommitKeepsItsName(t *testing.T) {
	store := newStore(t)
	first, second := sealed(t, store, "first"), sealed(t, store, "second")
	assert.Equal(t, "drafts that were swept while in use", len(sweep(t, store)), 0)
	assert.NoError(t, first.Commit("name"))
	assert.Contains(t, fmt.Sprint(second.Commit("name")), `there is a snapshot "name" already`)
	first.Close()
	second.Close()
	assert.Equal(t, "what was swept", fmt.Sprint(sweep(t, store)), fmt.Sprint([]string{second.ID}))

	opened, err := store.Open("name")
	assert.NoError(t, err)
	assert.Equal(t, "the sandbox", opened.Sandbox, "first")
	opened.Close()
	assert.NoError(t, store.Remove("name"))
	assert.Equal(t, "what was swept", fmt.Sprint(sweep(t, store)), fmt.Sprint([]string{first.ID}))
	_, err = store.Open("name")
	assert.Equal(t, "it is gone", errors.Is(err, ErrMissing), true)
}

func TestAFaultySnapshotIsRefusedAndCanBeRemoved(t *testing.T) {
	for script, want := range map[string]string{
		"echo >>files":                      "files does not match its checksum",
		"rm files":                          "is damaged",
		"sed -i s/text/test/ manifest.json": "manifest.json does not match its checksum",
		"sed -i '$d' SHA256SUMS":            "SHA256SUMS lacks manifest.json",
		"sed -i 1d SHA256SUMS":              "SHA256SUMS lacks files",
		"rm *":                              "is damaged",
		"chmod g+w .":                       "another user can change",
		`sed -i 's/"version": 1/"version": 2/' manifest.json; sha256sum files manifest.json >SHA256SUMS`: "upgrade bellglass",
	} {
		store := newStore(t)
		draft := sealed(t, store, "text")
		assert.NoError(t, draft.Commit("name"))
		draft.Close()
		assert.NoError(t, exec.Command("sh", "-ec", "cd $0; "+script, draft.Dir).Run())
		opened, err := store.Open("name")
		if err == nil {
			err = opened.Verify(Files)
			opened.Close()
		}
		assert.Contains(t, fmt.Sprint(err), want)
		assert.NoError(t, store.Remove("name"))
		assert.Equal(t, "how many were swept", len(sweep(t, store)), 1)
	}
}

// The sample is what 'bellglass snapshot save' wrote. It must never be made anew.
func TestVersion1Restores(t *testing.T) {
	defer unix.Umask(unix.Umask(0o022))
	store := newStore(t)
	assert.NoError(t, os.CopyFS(store.path("sample"), os.DirFS("testdata/v1")))
	sample, err := store.Open("sample")
	assert.NoError(t, err)
	defer sample.Close()
	assert.NoError(t, sample.Verify(Files))
	assert.Equal(t, "the settings", fmt.Sprintf("%+v", sample.Settings), "{Profile:default ProfileText:[] Timeout:1h0m0s IdleTimeout:5m0s OnIdle: "+
		"Memory:268435456 CPUs:0.5 Disk:0 User:1234 Env:[COLOUR=green] Writable:[/app] Tmpfs:[{Target:/extra Size:1048576 Mode:448 NoExec:true}]}")
	assert.Contains(t, fmt.Sprint(sample.Image, sample.Layers, sample.LeftOut), "bellglass.test/sample:1 sha256:", "/app", "[--volume]")

	unix.Umask(0)
	view := savedtree.View{Root: t.TempDir(), Mounts: map[string]bool{"/": true}}
	assert.NoError(t, exec.Command("sh", "-ec", "cd $0; mkdir -p app/old; echo image | tee app/same app/edited app/gone app/old/file", view.Root).Run())
	files, err := os.Open(filepath.Join(sample.Dir, Files))
	assert.NoError(t, err)
	defer func() { _ = files.Close() }()
	assert.NoError(t, savedtree.Restore(files, view))

	script := `cd $0; grep -r . app | sort; cd tmp; stat -c '%N %F %a %h %s' *; stat -c %Y first; tr -d '\0' <holes`
	command := exec.Command("sh", "-ec", script, view.Root)
	command.Env = append(os.Environ(), "LC_ALL=C")
	got, err := command.Output()
	assert.NoError(t, err)
	assert.Equal(t, "the files", strings.TrimSpace(string(got)), `app/edited:edited
app/new/file:image
app/same:image
'first' regular file 640 2 7
'holes' regular file 644 1 1048576
'link' -> '/etc/passwd' symbolic link 777 1 11
'pipe' fifo 644 1 0
'second' regular file 640 2 7
981173106
middle`)
	_, err = os.Lstat(view.Root + "/app/old")
	assert.Equal(t, "a folder that was renamed is gone", errors.Is(err, fs.ErrNotExist), true)
}
