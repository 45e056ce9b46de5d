package volumes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/test/assert"
)

func writes(name string) func(string) error {
	return func(dir string) error { return os.WriteFile(filepath.Join(dir, name), nil, 0o600) }
}

func contents(t *testing.T, dir string) string {
	entries, err := os.ReadDir(dir)
	assert.NoError(t, err)
	return fmt.Sprint(entries)
}

func TestVolumeAppearsWholeAndOnce(t *testing.T) {
	s, failure := Store(t.TempDir()), errors.New("failed")
	assert.Equal(t, "error", s.Ensure("v", func(string) error { return failure }), failure)
	assert.Equal(t, "the store", contents(t, string(s)), "[]")

	assert.NoError(t, s.Ensure("v", func(dir string) error {
		listed, err := s.List()
		assert.Equal(t, "volumes listed meanwhile", len(listed), 0)
		return errors.Join(err, s.Ensure("v", writes("winner")), writes("loser")(dir))
	}))
	assert.NoError(t, s.Ensure("v", writes("later")))
	assert.Equal(t, "the volume", contents(t, s.Path("v")), "[- winner]")
	assert.Equal(t, "the store", contents(t, string(s)), "[d v/]")
}

func TestRemove(t *testing.T) {
	s, outside, inUse := Store(t.TempDir()), t.TempDir(), errors.New("in use")
	assert.NoError(t, errors.Join(writes("kept")(outside), os.Mkdir(filepath.Join(string(s), ".left"), 0o700), s.Ensure("other", writes("a"))))
	assert.NoError(t, s.Ensure("v", func(dir string) error {
		locked := filepath.Join(dir, "caf\xe9")
		return errors.Join(os.Mkdir(locked, 0o700), os.Symlink(outside, locked+"/link"), os.Chmod(locked, 0))
	}))
	assert.Equal(t, "error", s.Remove("v", func() error { return inUse }), inUse)
	assert.NoError(t, s.Remove("v", func() error {
		_, err := hostpath.Lock(string(s), unix.LOCK_SH|unix.LOCK_NB)
		assert.Equal(t, "a hold must wait", errors.Is(err, unix.EWOULDBLOCK), true)
		return nil
	}))
	assert.Equal(t, "the store", contents(t, string(s)), "[d other/]")
	assert.Equal(t, "the link's target", contents(t, outside), "[- kept]")
	assert.Contains(t, fmt.Sprint(s.Remove("v", nil)), `there is no volume "v"`)
}

// Stored volumes must be found by every later release.
func TestLayoutOfVersion1(t *testing.T) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	assert.NoError(t, errors.Join(err, os.Symlink(".", home+"/link")))
	t.Setenv("HOME", home+"/link")
	for data, want := range map[string]string{"": "/.local/share", "relative": "/.local/share", home + "/data": "/data"} {
		t.Setenv("XDG_DATA_HOME", data)
		s, err := Locate("team", false)
		assert.NoError(t, err)
		assert.Equal(t, "path", s.Path("cache"), home+want+"/bellglass/volumes/v1/team/cache/files")
	}
}
