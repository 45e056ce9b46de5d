package mounts

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/assert"
)

func TestHardLinksCannotMultiplyAnImage(t *testing.T) {
	copied, file := copies{seen: map[uint64]bool{}}, unix.Stat_t{Ino: 1, Nlink: 10000, Size: 128 << 20}
	links := 0
	for links < 10000 && copied.add(&file) == nil {
		links++
	}
	assert.Equal(t, "the links that are copied", links, 17)
}

func TestWalkFollowsNoLinkToItsFolder(t *testing.T) {
	root := t.TempDir()
	assert.NoError(t, os.MkdirAll(filepath.Join(root, "real/app"), 0o700))
	assert.NoError(t, os.Symlink("real", filepath.Join(root, "link")))
	owners, err := countOwners(root, []string{"/real/app"})
	assert.NoError(t, err)
	assert.Equal(t, "the files", owners[uint32(os.Getuid())], 1)
	_, err = countOwners(root, []string{"/link/app"})
	assert.Contains(t, err.Error(), "not a directory")
}
