package snapshot

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
)

// Snapshot is an open snapshot, which is not removed before Close.
type Snapshot struct {
	Name, Dir string
	Manifest

	sums sums
	hold *os.File
}

// Open reads a snapshot's manifest, and checks that alone.
func (s Store) Open(name string) (*Snapshot, error) {
	hold, err := s.lock(name, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	opened := &Snapshot{Name: name, Dir: hold.Name(), hold: hold}
	if err := opened.read(); err != nil {
		opened.Close()
		return nil, err
	}
	return opened, nil
}

func (s *Snapshot) read() (err error) {
	// Its settings are as trusted as the caller's own flags.
	var stat unix.Stat_t
	if unix.Fstat(int(s.hold.Fd()), &stat) != nil || int(stat.Uid) != os.Geteuid() || stat.Mode&0o022 != 0 {
		return fault.Refusef("if you trust it, make it yours and run 'chmod -R go= "+s.Dir+"'", "another user can change the snapshot %s", s.Name)
	}
	if s.sums, err = readSums(s.Dir); err != nil {
		return s.damaged(err)
	}
	if err := s.Verify(manifestFile); err != nil {
		return err
	}
	text, err := os.ReadFile(filepath.Join(s.Dir, manifestFile))
	if err == nil {
		err = json.Unmarshal(text, &s.Manifest)
	}
	if s.Version > Version {
		return fault.Refusef("upgrade bellglass", "the snapshot %s is of version %d, and this release reads up to %d", s.Name, s.Version, Version)
	} else if err != nil {
		return s.damaged(err)
	}
	return nil
}

// Verify checks a part, such as Files or Processes, against its checksums.
func (s *Snapshot) Verify(part string) error {
	if err := s.sums.verify(s.Dir, part); err != nil {
		return s.damaged(err)
	}
	return nil
}

func (s *Snapshot) damaged(err error) error {
	return fault.Refusef("put back a copy of "+s.Dir+", or run 'bellglass snapshot rm "+s.Name+"'", "the snapshot %s is damaged: %w", s.Name, err)
}

// Size is how many bytes its parts hold.
func (s *Snapshot) Size() (size int64) {
	for part := range s.sums {
		if info, err := os.Stat(filepath.Join(s.Dir, part)); err == nil {
			size += info.Size()
		}
	}
	return size
}

// Close lets go of the snapshot.
func (s *Snapshot) Close() { _ = s.hold.Close() }

// readID finds a snapshot's ID even in a manifest that is damaged elsewhere. It may be empty.
func readID(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, manifestFile))
	if found := regexp.MustCompile(`"id": *"(\w{1,64})"`).FindSubmatch(text); found != nil {
		return string(found[1])
	}
	return ""
}
