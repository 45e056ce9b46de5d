package mounts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/aside"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/spec"
)

// reviewed is an overlay that only reads a host folder, and writes to a store.
type reviewed struct {
	target string
	// lower and store are mounts that are attached nowhere yet.
	lower, store *os.File
	// lock keeps a second overlay, and a removal, from the store.
	lock     *os.File
	surveyor aside.Surveyor
}

// addReviewed idmaps the overlay's two parts, since few kernels can idmap the whole.
func (s *Set) addReviewed(b spec.Bind, source *os.File, user specs.User) (err error) {
	r := &reviewed{target: b.Target}
	s.reviewed = append(s.reviewed, r)
	if r.lock, err = openStore(b); err != nil {
		return err
	}
	r.surveyor.Store = procPath(r.lock)
	if r.surveyor.Lower, err = os.Open(procPath(source)); err != nil {
		return err
	}
	if r.lower, err = clone(int(source.Fd()), "", false); err != nil {
		return err
	}
	if r.store, err = clone(int(r.lock.Fd()), "", true); err != nil || b.Access != spec.MapOwner {
		return err
	}
	b.Writable = true // so that a map which fails is an error
	return cmp.Or(mapOwner(r.lower, b, user), mapOwner(r.store, b, user))
}

// openStore locks a store, and readies it for the folder's owner.
func openStore(b spec.Bind) (*os.File, error) {
	store, err := hostpath.Lock(b.ReviewStore, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fault.Refusef("remove that sandbox first", "another sandbox is writing to this review")
	} else if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err = unix.Fstat(int(store.Fd()), &stat); err == nil && int(stat.Uid) != os.Geteuid() {
		err = fault.Refusef("run bellglass as the user that runs containerd", "the review's folder %s belongs to uid %d", b.ReviewStore, stat.Uid)
	}
	for _, name := range []string{aside.Upper, aside.Work, aside.Notes} {
		dir := filepath.Join(procPath(store), name)
		if err != nil {
			break
		} else if err = os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
			err = nil
		} else if err == nil && name != aside.Notes {
			err = cmp.Or(os.Chown(dir, int(b.Source.UID), int(b.Source.GID)), os.Chmod(dir, b.Source.Mode.Perm()))
		}
	}
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

// attach must run in a mount namespace of its own.
func (r *reviewed) attach() error {
	parts := r.target + ".review"
	// This thread has a working folder of its own, and short names need no quoting.
	if err := cmp.Or(os.Mkdir(parts, 0o700), unix.Chdir(parts), os.Mkdir("lower", 0o700), os.Mkdir("store", 0o700),
		pin{mount: r.lower, target: "lower"}.attach(), pin{mount: r.store, target: "store"}.attach()); err != nil {
		return err
	}
	options := fmt.Sprintf("userxattr,index=off,lowerdir=lower,upperdir=store/%s,workdir=store/%s", aside.Upper, aside.Work)
	// An old atime is all that tells a copy of a file that the user has removed from a new one.
	if err := unix.Mount("overlay", r.target, "overlay", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOATIME, options); err != nil {
		return fault.Failf("reviews need a local filesystem such as ext4, XFS or Btrfs; as root, Linux 5.19 or --user with the folder's owner; rootless, a folder with no mount in it",
			"cannot mount an overlay for the review: %w", err)
	}
	// Without these attributes the kernel falls back in silence, and a replaced folder would read as merged.
	const probe = "user.bellglass"
	if err := unix.Setxattr(r.surveyor.Store, probe, nil, 0); err != nil {
		return fault.Failf("keep reviews on a filesystem such as ext4, XFS or Btrfs", "the review's folder takes no extended attributes: %w", err)
	}
	return nil
}

func (r *reviewed) close() {
	for _, file := range []*os.File{r.lower, r.store, r.surveyor.Lower, r.lock} {
		_ = file.Close()
	}
}

// Surveyors has one for each reviewed folder. They serve until Close.
func (s *Set) Surveyors() (all []*aside.Surveyor) {
	for _, r := range s.reviewed {
		all = append(all, &r.surveyor)
	}
	return all
}
