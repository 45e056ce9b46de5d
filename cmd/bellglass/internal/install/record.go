package install

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/bellglass/bellglass/internal/fault"
)

const recordVersion = 1

// A role says why a file was written, and so how to take the change back once
// someone else has edited the file too.
type role string

const (
	roleContainerd role = "containerd"
	roleDocker     role = "docker"
	roleSettings   role = "settings"
	roleWrapper    role = "wrapper"
)

// The record lists what install wrote, for uninstall and the next install.
type record struct {
	Version int               `json:"version"`
	Files   map[string]*entry `json:"files"`
	// Dirs were made by install, and go when they are empty.
	Dirs []string `json:"dirs"`

	dir string
}

type entry struct {
	Role    role   `json:"role"`
	SHA256  string `json:"sha256"` // of what install left there
	Existed bool   `json:"existed"`

	original *file // kept on disk as the backup
	// A forgotten entry stays in the record until its file has been restored,
	// so that an interrupted uninstall can be run again.
	forgotten bool
}

func digest(f *file) string { return fmt.Sprintf("%x", sha256.Sum256(f.bytes())) }

func (r *record) path() string { return filepath.Join(r.dir, "record.json") }

func (r *record) backupOf(path string) string {
	return filepath.Join(r.dir, url.PathEscape(path)+".backup")
}

func loadRecord(dir string) (*record, error) {
	r := &record{Version: recordVersion, dir: dir}
	saved, err := readFile(r.path())
	if err != nil {
		return nil, err
	}
	if saved != nil {
		if err := json.Unmarshal(saved.data, r); err != nil || r.Version != recordVersion {
			return nil, fault.Failf("use that one, or move "+dir+" away", "%s is damaged or was written by a newer bellglass", r.path())
		}
	}
	if r.Files == nil {
		r.Files = map[string]*entry{}
	}
	maps.DeleteFunc(r.Files, func(_ string, e *entry) bool { return e == nil })
	for path, e := range r.Files {
		if !e.Existed {
			continue
		}
		if e.original, err = readFile(r.backupOf(path)); err != nil {
			return nil, err
		}
		if e.original == nil {
			e.SHA256 = "" // with its backup gone, the file is treated as edited
		}
	}
	return r, nil
}

func (r *record) paths(role role) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Files)), func(path string) bool { return r.Files[path].Role != role })
}

// original returns what path held before install, provided that current is
// still exactly what install wrote.
func (r *record) original(path string, current *file) (*file, bool) {
	e := r.Files[path]
	if e == nil || current == nil || e.SHA256 != digest(current) {
		return nil, false
	}
	return e.original, true
}

func (r *record) remember(path string, role role, original, written *file) {
	r.Files[path] = &entry{Role: role, SHA256: digest(written), Existed: original != nil, original: original}
}

func (r *record) forget(path string) { r.Files[path].forgotten = true }

func (r *record) dropForgotten() {
	maps.DeleteFunc(r.Files, func(_ string, e *entry) bool { return e.forgotten })
}

func (r *record) empty() bool { return len(r.Files) == 0 && len(r.Dirs) == 0 }

func (r *record) save(j *journal) error {
	if r.empty() {
		return j.replace(r.path(), nil)
	}
	if err := j.mkdirAll(r.dir); err != nil {
		return err
	}
	r.Dirs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Dirs, j.madeDirs))))
	for path, e := range r.Files {
		if e.original == nil {
			continue
		}
		// A containerd config may hold registry passwords.
		if err := j.replace(r.backupOf(path), &file{data: e.original.data, mode: 0o600}); err != nil {
			return err
		}
	}
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return j.replace(r.path(), textFile(append(text, '\n')))
}

// dropStaleBackups removes the backups of files that have been restored.
func (r *record) dropStaleBackups() {
	backups, _ := filepath.Glob(filepath.Join(r.dir, "*.backup"))
	for path := range r.Files {
		backups = slices.DeleteFunc(backups, func(backup string) bool { return backup == r.backupOf(path) })
	}
	for _, backup := range backups {
		_ = os.Remove(backup)
	}
}

// erase removes the record and the folders that install made, leaving those
// that someone has put files in.
func (r *record) erase() {
	_ = os.Remove(r.path())
	for _, dir := range slices.Backward(r.Dirs) {
		_ = os.Remove(dir)
	}
}
