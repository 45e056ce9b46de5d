package probe

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// processLimit reads the limit and does not fork up to it, which would harm a
// machine that has none. Linux exempts root.
func processLimit() Finding {
	var limit unix.Rlimit
	switch err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit); {
	case err != nil:
		return unchecked(err)
	case limit.Max == unix.RLIM_INFINITY:
		return broken("no limit")
	case os.Getuid() == 0:
		return broken("none that binds root")
	case limit.Max >= machineDefault():
		return broken("only the machine's own limit")
	}
	return held("at most %d processes", limit.Max)
}

// machineDefault is the limit that Linux starts with: half of all its threads.
// It works that out early in the boot, so the figure may since have drifted.
func machineDefault() uint64 {
	text, _ := os.ReadFile("/proc/sys/kernel/threads-max")
	threads, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return unix.RLIM_INFINITY
	}
	return threads / 2 * 9 / 10
}
