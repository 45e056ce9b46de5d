package guard

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/test/assert"
)

func TestAnotherListenerIsNamed(t *testing.T) {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // the filter ends with the thread
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			done <- err
			return
		}
		listener, err := install(spec.WatchNothing)
		if err == nil {
			defer func() { _ = unix.Close(listener) }()
			err = new(Guard).Boot(spec.WatchModes, func() error { return nil })
		}
		done <- err
	}()
	err := <-done
	if err == nil {
		t.Fatal("gVisor would start unguarded")
	}
	assert.Contains(t, err.Error(), "itself under a seccomp listener")
}
