package aside

import (
	"cmp"
	"errors"
	"io"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// EntryCost is the least that an entry counts for, so a bound on bytes is one on files too.
	EntryCost = 4096
	// maxDepth is more folders than any path can name.
	maxDepth = unix.PathMax / 2
)

// Surveyor measures one overlay's upper folder, and keeps its notes.
type Surveyor struct {
	Store string
	// Lower is the reviewed folder.
	Lower *os.File

	noted map[string]bool
	// listed counts the paths in the listing, and unlisted are the folders that it still lacks.
	listed   int
	unlisted []string
}

// Survey returns the bytes in use, and stops counting once they pass limit. A
// file counts once for each of its names, since an apply would copy it as often.
func (s *Surveyor) Survey(limit int64) (used int64, err error) {
	err = s.walk(func(_ int, _ string, stat *unix.Stat_t) bool {
		used += max(stat.Blocks*512, EntryCost)
		return used <= limit
	})
	if errors.Is(err, errTooDeep) {
		return math.MaxInt32 + limit, nil
	}
	return used, err
}

// Release gives back the room that files have reserved and not written. They read as before.
func (s *Surveyor) Release() error {
	return s.walk(func(dir int, name string, stat *unix.Stat_t) bool {
		if stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Blocks*512 <= EntryCost {
			return true
		}
		fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return true
		}
		defer func() { _ = unix.Close(fd) }()
		for end := int64(0); end < stat.Size; {
			hole, err := unix.Seek(fd, end, unix.SEEK_HOLE)
			if err != nil {
				break
			}
			if end, err = unix.Seek(fd, hole, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
				end = stat.Size
			} else if err != nil {
				break
			}
			_ = unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, hole, end-hole) // or the room stays taken
		}
		return true
	})
}

var errTooDeep, errEnough = errors.New("folders are nested too deeply"), errors.New("enough")

// visitor gets one entry of the folder dir, and says whether to go on.
type visitor func(dir int, name string, stat *unix.Stat_t) bool

func (s *Surveyor) walk(visit visitor) error {
	upper, err := os.Open(filepath.Join(s.Store, Upper))
	if err != nil {
		return err
	}
	if err := s.walkFolder(upper, ".", 0, visit); !errors.Is(err, errEnough) {
		return err
	}
	return nil
}

// walkFolder closes dir. Its place is empty where the host has no such folder.
func (s *Surveyor) walkFolder(dir *os.File, place string, depth int, visit visitor) (err error) {
	defer func() { _ = dir.Close() }()
	if depth > maxDepth {
		return errTooDeep
	}
	onHost := place != "" && s.note(place)
	for err == nil {
		var names []string
		// The kernel reads a removed folder as missing.
		if names, err = dir.Readdirnames(1024); err == io.EOF || errors.Is(err, unix.ENOENT) {
			return nil
		}
		for i := 0; i < len(names) && err == nil; i++ {
			var stat unix.Stat_t
			if unix.Fstatat(int(dir.Fd()), names[i], &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
				continue // it has just gone
			}
			if !visit(int(dir.Fd()), names[i], &stat) {
				return errEnough
			}
			if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
				continue
			}
			below := ""
			if onHost {
				below = path.Join(place, names[i])
			}
			if inner, failed := Open(dir, names[i], unix.O_DIRECTORY); failed == nil {
				err = s.walkFolder(inner, below, depth+1, visit)
			} else if errors.Is(failed, unix.EMFILE) {
				err = errTooDeep
			}
		}
	}
	return err
}

// note reports whether the host has the folder. The first note on it stands.
func (s *Surveyor) note(place string) bool {
	if s.noted[place] {
		return true
	}
	dir, err := Open(s.Lower, place, unix.O_DIRECTORY)
	if err != nil {
		return false
	}
	defer func() { _ = dir.Close() }()
	if _, found := ReadNote(s.Store, place); !found {
		// The times come last, so that they tell of any change to the names.
		names, err := dir.Readdirnames(0)
		var stat unix.Stat_t
		slices.Sort(names)
		if cmp.Or(err, unix.Fstat(int(dir.Fd()), &stat)) != nil ||
			writeNote(s.Store, place, Note{stat.Ino, stat.Mode, stat.Ctim.Nano(), stat.Mtim.Nano(), names}) != nil {
			return true // the next survey tries again
		}
	}
	if s.noted == nil {
		s.noted = map[string]bool{}
	}
	s.noted[place] = true
	return true
}
