package cgroup

import (
	"os"
	"strings"
)

// OOMKills counts the processes of the cgroup that the kernel has killed for
// want of memory, under its own limit or one above.
func (c *Cgroup) OOMKills() uint64 {
	return uint64(readKeyed(c.file("memory", "memory.oom_control", "memory.events"))["oom_kill"])
}

// DropOOMProtection takes from the cgroup's processes the favour that they
// inherit from containerd's unit. With it, a machine short of memory would kill
// any other program before a sandbox.
func (c *Cgroup) DropOOMProtection() {
	list, _ := os.ReadFile(c.file("memory", "cgroup.procs", "cgroup.procs"))
	for pid := range strings.FieldsSeq(string(list)) {
		file := "/proc/" + pid + "/oom_score_adj"
		if score, _ := readNumber(file); score < 0 {
			_ = os.WriteFile(file, []byte("0"), 0) // it may have ended since
		}
	}
}
