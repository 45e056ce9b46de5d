package e2b

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
)

const (
	recordVersion = 1
	recordSuffix  = ".json"
)

// record is what the server must know of a sandbox after a restart. Its maps
// and slices are replaced, and never changed.
type record struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Template is empty until a caller has the sandbox.
	Template string            `json:"template,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Created  time.Time         `json:"created,omitzero"`
	// Started is the create or the last resume.
	Started time.Time `json:"started,omitzero"`
	End     time.Time `json:"end,omitzero"`
	// Spent is how long it had run before Started, or in all while it is paused.
	Spent time.Duration `json:"spent,omitempty"`
	// Timeout is the create's, which a resume by traffic takes again.
	Timeout    time.Duration `json:"timeout,omitempty"`
	Paused     bool          `json:"paused,omitempty"`
	AutoPause  bool          `json:"auto_pause,omitempty"`
	AutoResume bool          `json:"auto_resume,omitempty"`
	// FilesOnly is set while a pause gives up the processes, and AutoPauseFiles if that at the timeout does.
	FilesOnly      bool    `json:"files_only,omitempty"`
	AutoPauseFiles bool    `json:"auto_pause_files,omitempty"`
	Network        network `json:"network,omitzero"`
	Internet       *bool   `json:"internet,omitempty"`
	// Offered are the hosts that the sandbox began with, once a caller has narrowed them.
	Offered []string `json:"offered,omitempty"`
	// Contexts holds the folder of each interpreter that a caller has made.
	Contexts map[string]string `json:"contexts,omitempty"`
}

// environment is for each command and cell. It adds what E2B sets.
func (r record) environment() map[string]string {
	env := map[string]string{"E2B_SANDBOX": "true", "E2B_SANDBOX_ID": r.ID, "E2B_TEMPLATE_ID": r.Template}
	maps.Copy(env, r.Env)
	return env
}

// store is a folder with a file for each record, which one server holds at a time.
type store struct{ dir *os.File }

func openStore(path string) (*store, error) {
	err := os.MkdirAll(path, 0o700)
	var dir *os.File
	if err == nil {
		dir, err = os.Open(path)
	}
	if err != nil {
		return nil, fault.Failf("name another folder with --state", "cannot keep the server's state: %w", err)
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = dir.Close()
		return nil, fault.Refusef("end it, or give this one a folder of its own with --state", "another server holds %s", path)
	}
	return &store{dir}, nil
}

func (s *store) close() { _ = s.dir.Close() }

func (s *store) path(id string) string { return filepath.Join(s.dir.Name(), id+recordSuffix) }

// load leaves alone, and tells of, each file that it cannot read.
func (s *store) load(tell func(string)) (all []record, err error) {
	entries, err := os.ReadDir(s.dir.Name())
	for _, entry := range entries {
		id, isRecord := strings.CutSuffix(entry.Name(), recordSuffix)
		if !isRecord || !sandboxID.MatchString(id) {
			continue
		}
		var r record
		data, err := os.ReadFile(s.path(id))
		if err == nil {
			err = json.Unmarshal(data, &r)
		}
		if err == nil && (r.Version != recordVersion || r.ID != id) {
			err = errors.New("it is damaged, or from a newer release")
		}
		if err != nil {
			tell(fault.Failf("remove the file, and run 'bellglass rm "+id+"'", "cannot read %s: %w", s.path(id), err).Error())
			continue
		}
		all = append(all, r)
	}
	return all, err
}

// save waits for the disk only for a paused sandbox, since no other outlasts the machine's crash.
func (s *store) save(r record) error {
	r.Version = recordVersion
	data, err := json.Marshal(r)
	switch draft := s.path(r.ID) + ".new"; {
	case err != nil:
	case r.Paused:
		if err = renameio.WriteFile(s.path(r.ID), data, 0o600, renameio.WithTempDir(s.dir.Name())); err == nil {
			err = s.dir.Sync()
		}
	default:
		if err = os.WriteFile(draft, data, 0o600); err == nil {
			err = os.Rename(draft, s.path(r.ID))
		} else {
			_ = os.Remove(draft)
		}
	}
	if err != nil {
		return fault.Failf("check the room on the server's disk", "cannot record the sandbox: %w", cause(err))
	}
	return nil
}

func (s *store) remove(id string) error {
	if err := os.Remove(s.path(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
