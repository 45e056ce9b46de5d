package hostpath

import (
	"errors"
	"io/fs"
	"os"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A link could appear there later, and the final slash would follow it.
func TestOnlyADestinationMayBeAMissingFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	if _, err := Pin("new/"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Pin gives %v, want a missing file", err)
	}
	pinned, err := PinDestination("new/")
	check(t, err)
	defer pinned.Close()
	check(t, os.Mkdir(pinned.Path, 0o700))
	check(t, os.Remove("new"))
}

func TestFileIsNoFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("file", nil, 0o600))
	_, err := Resolve("file")
	check(t, err)
	if _, err := Resolve("file/"); err == nil {
		t.Error("file/ was resolved")
	}
	if _, err := Pin("file/below"); err == nil {
		t.Error("file/below was pinned")
	}
}
