package mounts

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/containerd/log"
	"golang.org/x/sys/unix"
)

const (
	// memoPrefix holds the version of a memo's layout.
	memoPrefix = "bellglass-owners-v1-"
	// maxMemos bounds what callers can store for one image, by varying its user and folders.
	maxMemos = 8
)

// memo keeps what a first start learned of an image's owners: a file "owner"
// with the uid to map, and the strays as a layer "fs". It lies beside the
// image's top layer, so the engine removes it with that. No sandbox writes to
// it. A nil memo keeps nothing.
type memo struct{ dir string }

func memoOf(topLayer string, folders []string, uid, gid uint32) *memo {
	topLayer, _ = filepath.EvalSymlinks(topLayer) // Docker names it by a link
	snapshot := filepath.Dir(topLayer)
	if layout := filepath.Base(filepath.Dir(snapshot)) + "/*/" + filepath.Base(topLayer); layout != "snapshots/*/fs" && layout != "overlay2/*/diff" {
		return nil
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q %d %d", folders, uid, gid))
	return &memo{filepath.Join(snapshot, fmt.Sprintf("%s%x", memoPrefix, key[:16]))}
}

func (m *memo) read() (owner uint32, found bool) {
	if m == nil {
		return 0, false
	}
	text, _ := os.ReadFile(filepath.Join(m.dir, "owner"))
	uid, err := strconv.ParseUint(string(text), 10, 32)
	return uint32(uid), err == nil
}

// strays is empty where there are none.
func (m *memo) strays() string {
	dir := filepath.Join(m.dir, "fs")
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return dir
}

// lock spares many first starts at once the same work. Without it each does its own.
func (m *memo) lock() (unlock func()) {
	if m != nil {
		if dir, err := os.Open(filepath.Dir(m.dir)); err == nil {
			_ = unix.Flock(int(dir.Fd()), unix.LOCK_EX)
			return func() { _ = dir.Close() }
		}
	}
	return func() {}
}

func (m *memo) isFull() bool {
	others, _ := filepath.Glob(filepath.Join(filepath.Dir(m.dir), memoPrefix+"*"))
	return len(others) >= maxMemos
}

// draftsIn returns dir, unless a draft could not be moved from there: Docker
// may have its layers on another disk than containerd's.
func (m *memo) draftsIn(dir string) string {
	var here, there unix.Stat_t
	if beside := filepath.Dir(m.dir); unix.Stat(dir, &here) == nil && unix.Stat(beside, &there) == nil && here.Dev != there.Dev && !m.isFull() {
		return beside
	}
	return dir
}

// keep makes draft the memo. If it cannot, the next start does the work again.
func (m *memo) keep(draft string, owner uint32) {
	file, err := os.OpenFile(filepath.Join(draft, "owner"), os.O_WRONLY|os.O_CREATE|unix.O_DSYNC, 0o600)
	if err == nil {
		_, err = fmt.Fprint(file, owner)
		err = errors.Join(err, file.Close())
	}
	if err == nil {
		err = os.Rename(draft, m.dir)
	}
	if err != nil {
		log.L.WithError(err).Warn("cannot keep what was learned of the image's owners")
	}
}
