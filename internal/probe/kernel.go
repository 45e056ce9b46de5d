package probe

import (
	"strings"

	"golang.org/x/sys/unix"
)

// gvisorBuild is the fixed build stamp that gVisor gives in place of the host's.
const gvisorBuild = "#1 SMP Sun Jan 10 15:06:54 PST 2016"

func gvisorKernel() Finding {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return unchecked(err)
	}
	release := unix.ByteSliceToString(name.Release[:])
	if strings.HasSuffix(release, "-gvisor") || unix.ByteSliceToString(name.Version[:]) == gvisorBuild {
		return held("the kernel is gVisor")
	}
	return broken("the host's Linux %s", release)
}
