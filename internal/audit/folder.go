package audit

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	timeLayout = "20060102T150405.000000Z"
	suffix     = ".jsonl"

	// leastCharge is what a small log counts as, which bounds their number.
	leastCharge = 32 << 10
	// A prune looks at every file, so small logs share one.
	pruneEvery  = time.Minute
	pruneMarker = ".pruned"
)

// File is one sandbox's log.
type File struct {
	Path, Sandbox string
	Started       time.Time
}

func fileName(started time.Time, sandbox string) string {
	return started.UTC().Format(timeLayout) + "_" + sandbox + suffix
}

// List returns the logs in dir, oldest first. Other files are left out.
func List(dir string) ([]File, error) { return ListFrom(dir, "") }

// ListFrom is List for the sandboxes whose IDs begin with prefix. It spends
// next to nothing on the others.
func ListFrom(dir, prefix string) (files []File, err error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	for err == nil {
		var entries []os.DirEntry
		entries, err = folder.ReadDir(1024)
		for _, entry := range entries {
			name, isLog := strings.CutSuffix(entry.Name(), suffix)
			stamp, sandbox, _ := strings.Cut(name, "_")
			if !isLog || !strings.HasPrefix(sandbox, prefix) || !entry.Type().IsRegular() {
				continue
			}
			if started, err := time.Parse(timeLayout, stamp); err == nil {
				files = append(files, File{filepath.Join(dir, entry.Name()), sandbox, started})
			}
		}
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return files, err
}

// Live reports whether a shim still writes the log.
func (f File) Live() bool {
	for {
		file, err := os.Open(f.Path)
		if err != nil {
			return false
		}
		locked := errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
		opened, _ := file.Stat()
		_ = file.Close()
		// A trim may have replaced the file that was opened.
		if now, err := os.Stat(f.Path); locked || err != nil || os.SameFile(opened, now) {
			return locked
		}
	}
}

// pruneIfDue is called when a log of the given size ends.
func pruneIfDue(dir string, limit, size int64) error {
	marker := filepath.Join(dir, pruneMarker)
	if last, err := os.Stat(marker); err == nil && time.Since(last.ModTime()).Abs() < pruneEvery && size <= leastCharge {
		return nil
	}
	// On a full disk the marker fails, and the prune matters most.
	return errors.Join(os.WriteFile(marker, nil, 0o600), prune(dir, limit))
}

// prune removes the logs that were written least recently until the rest fit.
func prune(dir string, limit int64) error {
	files, err := List(dir)
	type sized struct {
		File
		size    int64
		written time.Time
	}
	var logs []sized
	var total int64
	for _, f := range files {
		if info, err := os.Stat(f.Path); err == nil {
			logs = append(logs, sized{f, max(info.Size(), leastCharge), info.ModTime()})
			total += max(info.Size(), leastCharge)
		}
	}
	slices.SortStableFunc(logs, func(a, b sized) int { return a.written.Compare(b.written) })
	for _, log := range logs {
		if total <= limit {
			break
		}
		if log.Live() {
			continue
		}
		total -= log.size
		for _, path := range []string{log.Path, log.Path + trimSuffix} {
			if failed := os.Remove(path); !errors.Is(failed, fs.ErrNotExist) {
				err = errors.Join(err, failed)
			}
		}
	}
	return err
}
