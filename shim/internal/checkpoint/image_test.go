package checkpoint

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/assert"
)

func all(string) bool { return true }

func TestVersion1Opens(t *testing.T) {
	image, err := Open("testdata/version1")
	assert.NoError(t, err)
	assert.NoError(t, image.Verify(all))
	assert.Equal(t, "parts", len(image.Sums), 1)
	assert.Equal(t, "time run", image.Ran, time.Minute)
	assert.Equal(t, "holder", image.Calls[1].Holder, 7)
	assert.Equal(t, "closed host", image.Closed[0], "pypi.org")
}

func TestEachByteIsChecked(t *testing.T) {
	dir := t.TempDir()
	assert.NoError(t, os.CopyFS(dir, os.DirFS("testdata/version1")))
	for _, name := range []string{manifestFile, Scratch} {
		path := filepath.Join(dir, name)
		whole, err := os.ReadFile(path)
		assert.NoError(t, err)
		for at := strings.Index(string(whole), `"image"`) + 1; at < len(whole); at++ {
			damaged := append([]byte{}, whole...)
			damaged[at] ^= 4
			assert.NoError(t, os.WriteFile(path, damaged, 0o600))
			image, err := Open(dir)
			if err == nil {
				err = image.Verify(all)
			}
			if err == nil {
				t.Fatalf("byte %d of %s can change unnoticed", at, name)
			}
			assert.Contains(t, err.Error(), "is damaged")
		}
		assert.NoError(t, os.WriteFile(path, whole, 0o600))
	}
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	parent := t.TempDir()
	err := Write(filepath.Join(parent, "image"), func(draft string) (State, error) {
		return State{}, errors.Join(os.WriteFile(filepath.Join(draft, Scratch), []byte("half"), 0o600), errors.New("cut short"))
	})
	left, _ := os.ReadDir(parent)
	assert.Equal(t, "failed", err != nil, true)
	assert.Equal(t, "entries left", len(left), 0)
}

func TestFinderSeesAcrossWrites(t *testing.T) {
	text := "before " + patchMark + " after"
	for cut := range len(text) {
		f := &finder{text: []byte(patchMark)}
		_, _ = f.Write([]byte(text[:cut]))
		_, _ = f.Write([]byte(text[cut:]))
		assert.Equal(t, "found", f.found, true)
	}
}
