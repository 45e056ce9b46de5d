package probe

import (
	"errors"
	"math/bits"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

func nonRootUser() Finding {
	realUID, effectiveUID, savedUID := unix.Getresuid()
	realGID, effectiveGID, savedGID := unix.Getresgid()
	groups, err := os.Getgroups()
	switch {
	case err != nil:
		return unchecked(err)
	case slices.Contains([]int{realUID, effectiveUID, savedUID}, 0):
		return broken("running as root")
	case slices.Contains(append(groups, realGID, effectiveGID, savedGID), 0):
		return broken("a member of group 0")
	}
	return held("uid %d, gid %d", effectiveUID, effectiveGID)
}

func noCapabilities() Finding {
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return unchecked(err)
	}
	// The ambient set lies within these.
	var all uint64
	for i, half := range sets {
		all |= uint64(half.Effective|half.Permitted|half.Inheritable) << (32 * i)
	}
	for capability := range 64 {
		bounding, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, uintptr(capability), 0, 0, 0)
		if capability > 0 && errors.Is(err, unix.EINVAL) {
			break // Past the kernel's last one.
		} else if err != nil {
			return unchecked(err)
		}
		all |= uint64(bounding) << capability
	}
	if all != 0 {
		return broken("%d capabilities", bits.OnesCount64(all))
	}
	return held("all five sets are empty")
}

func noNewPrivileges() Finding {
	set, err := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	switch {
	case err != nil:
		return unchecked(err)
	case set == 0:
		return broken("setuid programs gain rights")
	}
	return held("setuid programs gain nothing")
}
