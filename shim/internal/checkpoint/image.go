// Package checkpoint keeps the image of a sandbox's processes: a private folder
// with gVisor's memory, the layers as they were at that instant, and all that
// the shim knew. It appears by one rename, and every byte has a checksum.
package checkpoint

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/shim/internal/egress"
)

const (
	formatVersion = 1
	manifestFile  = "image.json"
	// Layers and Scratch are the parts that any gVisor can do with. The others are gVisor's own.
	Layers  = "layers"
	Scratch = "scratch"
	// maxManifest is far above what the most processes and names take.
	maxManifest = 64 << 20
)

// State is what the shim knew of the sandbox.
type State struct {
	GVisor Build `json:"gvisor"`
	// Traits holds a digest of each thing that must be the same at a restore.
	Traits map[Trait]string `json:"traits"`
	Calls  []Call           `json:"calls"`
	// Layers are the places of those whose files it holds.
	Layers []string `json:"layers,omitempty"`
	// Ran is how much of its timeout the sandbox has used.
	Ran    time.Duration `json:"ran_ns"`
	Egress egress.Memory `json:"egress,omitzero"`
	// Opened and Closed are the changes to its hosts since its start.
	Opened []string `json:"opened,omitempty"`
	Closed []string `json:"closed,omitempty"`
	// Open are all of its hosts, some of which may overlap one that was closed.
	Open []string `json:"open,omitempty"`
	// Secrets are what the audit log goes on to mask.
	Secrets audit.SavedSecrets `json:"secrets,omitzero"`
}

// Trait names something that is part of a sandbox's memory.
type Trait string

// Call is a container's first process or an exec, and what is left of all that it started.
type Call struct {
	// Exec is empty for the first process.
	Exec  string  `json:"exec,omitempty"`
	Trace string  `json:"trace,omitempty"`
	PIDs  []int32 `json:"pids"`
	// Holder, if not zero, keeps the sandbox from being idle while it runs.
	Holder int32 `json:"holder,omitempty"`
	// IsRelay marks one that only served a client, and has no use without it.
	IsRelay bool `json:"is_relay,omitempty"`
}

// Image is a folder whose manifest is whole.
type Image struct {
	Dir string `json:"-"`
	State
	Sums map[string]Sum `json:"sums"`
}

// Sum finds damage. It is no guard against the folder's owner, who is trusted,
// and a slower kind would take longer than the restore.
type Sum struct {
	Size int64  `json:"size"`
	CRC  uint32 `json:"crc32c"`
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// SumOf reads a file.
func SumOf(path string) (sum Sum, err error) {
	file, err := os.Open(path)
	if err != nil {
		return sum, err
	}
	defer func() { _ = file.Close() }()
	hash := crc32.New(castagnoli)
	sum.Size, err = io.CopyBuffer(hash, struct{ io.Reader }{file}, make([]byte, 256<<10))
	sum.CRC = hash.Sum32()
	return sum, err
}

// manifest wraps an Image, so that it has a checksum too.
type manifest struct {
	Version int             `json:"version"`
	CRC     uint32          `json:"crc32c"`
	Image   json.RawMessage `json:"image"`
}

// Write has fill put the parts in a new folder, which then becomes dir.
func Write(dir string, fill func(draft string) (State, error)) error {
	parent, draft := filepath.Dir(dir), dir+".draft"
	if err := cmp.Or(os.MkdirAll(parent, 0o700), checkIsDisk(parent), os.RemoveAll(draft), os.Mkdir(draft, 0o700)); err != nil {
		return err
	}
	defer abandon(draft)
	state, err := fill(draft)
	if err == nil {
		err = seal(draft, state)
	}
	if err == nil {
		err = os.Rename(draft, dir)
	}
	if err != nil {
		return err
	}
	// The folder above may be as new as the image.
	if err = cmp.Or(flush(parent), flush(filepath.Dir(parent))); err != nil {
		return errors.Join(err, Discard(dir))
	}
	return nil
}

// abandon empties each part first: after a failure gVisor may hold one open, and so keep a full disk full.
func abandon(draft string) {
	parts, _ := os.ReadDir(draft) // it has been renamed, if all went well
	for _, part := range parts {
		_ = os.Truncate(filepath.Join(draft, part.Name()), 0)
	}
	_ = os.RemoveAll(draft) // or the next try does
}

func checkIsDisk(dir string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	if stat.Type == unix.TMPFS_MAGIC || stat.Type == unix.RAMFS_MAGIC {
		return fault.Refusef("put that folder on a disk", "%s is in memory, where an image would free nothing and outlast no reboot", dir)
	}
	return nil
}

func seal(draft string, state State) error {
	image := Image{State: state, Sums: map[string]Sum{}}
	parts, err := os.ReadDir(draft)
	if err != nil {
		return err
	}
	for _, part := range parts {
		path := filepath.Join(draft, part.Name())
		image.Sums[part.Name()], err = SumOf(path)
		if err = cmp.Or(err, os.Chmod(path, 0o600), flush(path)); err != nil {
			return err
		}
	}
	inner, err := json.Marshal(image)
	if err != nil {
		return err
	}
	text, err := json.Marshal(manifest{formatVersion, crc32.Checksum(inner, castagnoli), inner})
	if err != nil {
		return err
	}
	path := filepath.Join(draft, manifestFile)
	return cmp.Or(os.WriteFile(path, text, 0o600), flush(path), flush(draft))
}

// flush waits until a file is on the disk.
func flush(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(file.Sync(), file.Close())
}

// Open reads an image's manifest.
func Open(dir string) (*Image, error) {
	var outer manifest
	file, err := os.Open(filepath.Join(dir, manifestFile))
	if err == nil {
		defer func() { _ = file.Close() }()
		err = json.NewDecoder(io.LimitReader(file, maxManifest)).Decode(&outer)
	}
	image := &Image{Dir: dir}
	switch {
	case err != nil:
	case outer.Version > formatVersion:
		return nil, fault.Refusef("upgrade bellglass", "a later release has saved the processes in %s", dir)
	case crc32.Checksum(outer.Image, castagnoli) != outer.CRC:
		err = errors.New(manifestFile + " does not match its checksum")
	default:
		err = json.Unmarshal(outer.Image, image)
	}
	if err != nil {
		return nil, image.damaged(err)
	}
	return image, nil
}

// Verify reads each part that is wanted.
func (i *Image) Verify(wanted func(part string) bool) error {
	for part, saved := range i.Sums {
		if !wanted(part) {
			continue
		}
		if sum, err := SumOf(filepath.Join(i.Dir, part)); err != nil {
			return i.damaged(err)
		} else if sum != saved {
			return i.damaged(fmt.Errorf("%s does not match its checksum", part))
		}
	}
	return nil
}

func (i *Image) damaged(cause error) error {
	return fault.Refusef("put the folder back from a backup, or remove the sandbox or snapshot", "the image in %s is damaged: %w", i.Dir, cause)
}

// Discard takes an image out of use by one rename, and then deletes it.
func Discard(dir string) error {
	spent := dir + ".spent"
	if err := cmp.Or(os.RemoveAll(spent), os.Rename(dir, spent)); err != nil {
		return err
	}
	go os.RemoveAll(spent) //nolint:errcheck // or it goes with the sandbox
	return nil
}
