package hostpath

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// unmappedID is how the host's root looks from RootlessKit, and every other user too.
const unmappedID = 65534

// copiedUp are the folders that RootlessKit fills with links of its own.
var copiedUp = []string{"/etc", "/run", "/var/lib"}

// Rule decides which links a host path may lead through: those in a folder that
// root alone can write or replace. A sandbox never writes as root, but in a folder
// that it shares it can move anything, a link or a folder of root's included.
type Rule struct {
	// Rootless is set inside RootlessKit.
	Rootless bool
	// Lstat gives the owner and the mode of what is at a path.
	Lstat func(path string) (uid uint32, mode fs.FileMode, found bool)
}

// TrustsLinksIn judges an absolute path with no link in it. It goes from the top
// down, so what it has passed cannot change. Read the link only afterwards.
func (r Rule) TrustsLinksIn(dir string) bool {
	at := "/"
	for name := range strings.FieldsFuncSeq(dir, func(r rune) bool { return r == '/' }) {
		if !r.isRoots(at, true) {
			return false
		}
		at = filepath.Join(at, name)
	}
	return r.isRoots(at, false)
}

// isRoots reports whether root alone can write a folder. With orSticky, it is
// enough that nobody else can replace root's entries, as in /tmp.
func (r Rule) isRoots(dir string, orSticky bool) bool {
	root := uint32(0)
	if r.Rootless {
		if slices.Contains(copiedUp, dir) {
			return true
		}
		if !isSystems(dir) {
			return false
		}
		root, orSticky = unmappedID, false
	}
	uid, mode, found := r.Lstat(dir)
	return found && mode.IsDir() && uid == root && (mode&0o022 == 0 || orSticky && mode&fs.ModeSticky != 0)
}

// isSystems reports whether a folder's place shows that an unmapped owner is root.
// RootlessKit keeps the original of a folder that it copied up in it, as .roNUMBER.
func isSystems(dir string) bool {
	parent := filepath.Dir(dir)
	return parent == "/" || strings.HasPrefix(dir, "/usr/") ||
		slices.Contains(copiedUp, parent) && strings.HasPrefix(filepath.Base(dir), ".ro")
}

func lstat(path string) (uid uint32, mode fs.FileMode, found bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return 0, 0, false
	}
	return info.Sys().(*syscall.Stat_t).Uid, info.Mode(), true
}
