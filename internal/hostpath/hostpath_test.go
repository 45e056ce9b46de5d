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
