package review

import (
	"cmp"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
)

// owner is whose a reviewed folder is.
type owner struct{ uid, gid uint32 }

// as calls do with the owner's rights to files, and with more groups. Under sudo
// the kernel then keeps each write to what the owner could do, and makes it theirs.
func (o owner) as(groups []int, do func() error) error {
	switch self := os.Geteuid(); {
	case self == int(o.uid):
		return do()
	case self != 0 || o.uid == 0:
		return fault.Refusef("run it as that user, or give the folder back", "the reviewed folder belongs to uid %d", o.uid)
	}
	result := make(chan error, 1)
	go func() {
		// Never unlocked: these calls change this thread alone, which ends with the goroutine.
		runtime.LockOSThread()
		err := cmp.Or(unix.Setgroups(groups), unix.Setfsgid(int(o.gid)), unix.Setfsuid(int(o.uid)))
		// That call reports no failure.
		if now, _ := unix.SetfsuidRetUid(-1); err == nil && now != int(o.uid) {
			err = unix.EPERM
		}
		if err != nil {
			result <- fault.Failf("run it as that user, or as root", "cannot act as uid %d: %w", o.uid, err)
			return
		}
		result <- do()
	}()
	return <-result
}
