package hostpath

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

// A link could appear there later, and the final slash would follow it.
func TestOnlyADestinationMayBeAMissingFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	if _, err := Pin("new/"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Pin gives %v, want a missing file", err)
	}
	pinned, err := PinDestination("new/")
	assert.NoError(t, err)
	defer pinned.Close()
	assert.NoError(t, os.Mkdir(pinned.Path, 0o700))
	assert.NoError(t, os.Remove("new"))
}

func TestFileIsNoFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	assert.NoError(t, os.WriteFile("file", nil, 0o600))
	_, err := Resolve("file")
	assert.NoError(t, err)
	if _, err := Resolve("file/"); err == nil {
		t.Error("file/ was resolved")
	}
	if _, err := Pin("file/below"); err == nil {
		t.Error("file/below was pinned")
	}
}

func TestLinkCountsOnlyInRootsFolder(t *testing.T) {
	if _, err := Resolve("/proc/self/status"); err != nil {
		t.Errorf("a link in a folder of root's gave %v", err)
	}
	// Under root, the link is root's own, as one that a sandbox has moved.
	t.Chdir(t.TempDir())
	assert.NoError(t, errors.Join(os.Mkdir("shared", 0o700), os.Chmod("shared", 0o777), os.Mkdir("shared/sub", 0o755)))
	for _, link := range []string{"shared/link", "shared/sub/link"} {
		assert.NoError(t, os.Symlink("/etc", link))
		_, resolved := Resolve(link)
		_, pinned := Pin(link + "/passwd")
		_, destination := PinDestination(link)
		for _, err := range []error{resolved, pinned, destination} {
			if _, refused := errors.AsType[*LinkError](err); !refused {
				t.Errorf("%s gave %v", link, err)
			}
		}
	}
}
