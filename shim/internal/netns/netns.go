// Package netns makes network namespaces that have no name: with the last
// descriptor and process, they are gone.
package netns

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// OnOwnThread runs do on a thread that ends with it, and takes whatever
// namespace it entered along.
func OnOwnThread(do func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() { // the main thread never ends
			defer runtime.UnlockOSThread()
			done <- OnOwnThread(do)
			return
		}
		done <- do()
	}()
	return <-done
}

// EnterNew moves the thread of OnOwnThread into a new namespace, and returns that.
func EnterNew() (*os.File, error) {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return nil, fmt.Errorf("make a network namespace: %w", err)
	}
	// Neither guards anything, so neither has to succeed: the link needs no IPv6,
	// and a ping would seem to reach every address.
	_ = os.WriteFile("/proc/sys/net/ipv6/conf/default/disable_ipv6", []byte("1"), 0)
	_ = os.WriteFile("/proc/sys/net/ipv4/icmp_echo_ignore_all", []byte("1"), 0)
	return os.Open("/proc/thread-self/ns/net")
}
