package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bellglass/bellglass/internal/fault"
)

// patchMark is in a gVisor that has tools/gvisor/restore.patch.
const patchMark = "bellglass restore patch 1"

// Build tells one gVisor from another. Its own check compares only versions.
type Build struct {
	SHA256 string `json:"sha256"`
	// Stamp spares the hashing while the file has not been touched.
	Stamp string `json:"stamp"`
}

// Sentry is the program that holds a sandbox's memory, as it was when the sandbox began.
type Sentry struct{ path, stamp string }

// FindSentry looks where runsc does.
func FindSentry(runsc string) Sentry {
	if resolved, err := filepath.EvalSymlinks(runsc); err == nil {
		runsc = resolved
	}
	path := filepath.Join(filepath.Dir(runsc), "gvisor-bin", "gvisor_sentry")
	return Sentry{path, stampOf(path)}
}

func stampOf(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%s %d %d %d", path, info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano())
}

// Build refuses a gVisor whose image could not be restored, or not in full.
func (s Sentry) Build() (Build, error) {
	const hint = "use the runsc that bellglass comes with"
	if stampOf(s.path) != s.stamp {
		return Build{}, fault.Refusef("save its files with 'bellglass snapshot save', and start again from those",
			"gVisor has been replaced since the sandbox started, and the new one could not load its memory")
	}
	file, err := os.Open(s.path)
	if err != nil {
		return Build{}, fault.Refusef(hint, "cannot tell which gVisor this is: %w", err)
	}
	defer func() { _ = file.Close() }()
	hash, patch := sha256.New(), &finder{text: []byte(patchMark)}
	if _, err := io.Copy(io.MultiWriter(hash, patch), file); err != nil {
		return Build{}, err
	}
	if !patch.found {
		return Build{}, fault.Refusef(hint, "at a restore, this gVisor would kill all that calls have left running")
	}
	return Build{fmt.Sprintf("%x", hash.Sum(nil)), s.stamp}, nil
}

// Is reports whether s can load what saved has written.
func (s Sentry) Is(saved Build) bool {
	if s.stamp != "" && s.stamp == saved.Stamp {
		return true
	}
	own, err := s.Build()
	return err == nil && own.SHA256 == saved.SHA256
}

// finder looks for a text in all that is written to it.
type finder struct {
	text, window []byte
	found        bool
}

func (f *finder) Write(p []byte) (int, error) {
	f.window = append(f.window, p...)
	f.found = f.found || bytes.Contains(f.window, f.text)
	f.window = f.window[:copy(f.window, f.window[max(0, len(f.window)-len(f.text)):])]
	return len(p), nil
}
