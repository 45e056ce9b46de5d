package task

import (
	"context"
	"errors"
	"hash/fnv"
	"os"
	"time"

	"github.com/containerd/errdefs"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
)

// nameTimeout is how long a name may be busy before a call gives up.
const nameTimeout = 20 * time.Second

// lockName takes a lock on one byte, which stands for the name, of a file that
// all callers share. It is exclusive while a container is given the name.
func (c *Client) lockName(ctx context.Context, name string, kind int16) (unlock func(), err error) {
	dir, err := c.claimsDir()
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(dir+".names", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = file.Close() }
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name)) // it never fails
	for deadline := time.Now().Add(nameTimeout); err == nil; time.Sleep(10 * time.Millisecond) {
		switch err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: int64(hash.Sum64() >> 2), Len: 1}); {
		case err == nil:
			return unlock, nil
		case !errors.Is(err, unix.EAGAIN):
		case time.Now().After(deadline):
			err = fault.Failf("pick another name, or end that call", "a stalled call holds the name %q", name)
		default:
			err = ctx.Err()
		}
	}
	unlock()
	return nil, err
}

// whileOurs calls do unless the container is gone, which is errdefs.ErrNotFound.
// containerd knows a container only by its name, which a newer one may have
// taken while this caller was stalled. Until do returns, none can.
func (box *Container) whileOurs(ctx context.Context, do func() error) error {
	unlock, err := box.client.lockName(ctx, box.ID, unix.F_RDLCK)
	if err != nil {
		return err
	}
	defer unlock()
	labels, err := box.api.Labels(ctx)
	if err != nil {
		return err
	}
	if labels[labelClaim] != box.labels[labelClaim] {
		return errdefs.ErrNotFound.WithMessage("the sandbox " + box.ID + " has been removed")
	}
	return do()
}
