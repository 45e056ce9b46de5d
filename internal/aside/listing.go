package aside

import (
	"encoding/binary"
	"hash/fnv"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// listingFile, among the notes, has eight bytes for each path.
	listingFile = "listing"
	maxListed   = 4 << 20
)

// Listing holds the paths that the reviewed folder had soon after the start.
// An overlay goes on showing a file that the user has removed, and once the
// sandbox writes to that, nothing else tells it from a new one.
type Listing []uint64

func hashOf(name string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name)) // it never fails
	return hash.Sum64()
}

// ReadListing returns as much of it as has been written.
func ReadListing(store string) (l Listing) {
	stored, _ := os.ReadFile(filepath.Join(store, Notes, listingFile))
	for ; len(stored) >= 8; stored = stored[8:] {
		l = append(l, binary.BigEndian.Uint64(stored))
	}
	slices.Sort(l)
	return l
}

// Has reports whether the folder had a path.
func (l Listing) Has(name string) bool {
	_, found := slices.BinarySearch(l, hashOf(name))
	return found
}

// HasAllOf reports whether a folder was listed before anyone had changed it.
func (l Listing) HasAllOf(folder string) bool { return l.Has(folder + "/") }

// List goes on with the listing for about so long, from the top down. It reads
// only names, and no start waits for it.
func (s *Surveyor) List(span time.Duration) error {
	if s.listed == 0 && s.unlisted == nil {
		s.unlisted = []string{"."}
	}
	if len(s.unlisted) == 0 {
		return nil
	}
	// The store got its folders before the first overlay, and nothing since.
	var store, listed unix.Stat_t
	if err := unix.Stat(s.Store, &store); err != nil {
		return err
	}
	var hashes []byte
	for end := time.Now().Add(span); len(s.unlisted) > 0 && s.listed < maxListed && time.Now().Before(end); s.unlisted = s.unlisted[1:] {
		dir, err := Open(s.Lower, s.unlisted[0], unix.O_DIRECTORY)
		if err != nil {
			continue // the sandbox cannot read it either
		}
		entries, err := dir.ReadDir(0)
		isWhole := err == nil && unix.Fstat(int(dir.Fd()), &listed) == nil && listed.Ctim.Nano() < store.Mtim.Nano()
		_ = dir.Close()
		for _, entry := range entries {
			name := path.Join(s.unlisted[0], entry.Name())
			if hashes = binary.BigEndian.AppendUint64(hashes, hashOf(name)); entry.IsDir() {
				s.unlisted = append(s.unlisted, name)
			}
		}
		if s.listed += len(entries); isWhole {
			hashes = binary.BigEndian.AppendUint64(hashes, hashOf(s.unlisted[0]+"/"))
		}
	}
	if hashes == nil {
		return nil
	}
	file, err := os.OpenFile(filepath.Join(s.Store, Notes, listingFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = file.Write(hashes)
	return err
}
