package cgroup

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Unlimited is a limit that a cgroup is known not to have.
const Unlimited = -1

// PodLimits are those that kubelet has put on the cgroup of the pod with that
// UID, above path. Each is 0 where there is no such cgroup to read.
func PodLimits(path, uid string) (memory, cpuQuota int64) {
	for path = filepath.Join("/", path); path != "/"; path = filepath.Dir(path) {
		if isPods(filepath.Base(path), uid) {
			pod := Cgroup{path: path}
			return readLimit(pod.file("memory", "memory.limit_in_bytes", "memory.max")), readLimit(pod.file("cpu", "cpu.cfs_quota_us", "cpu.max"))
		}
	}
	return 0, 0
}

// isPods knows the name that each of kubelet's drivers gives.
func isPods(name, uid string) bool {
	return name == "pod"+uid || strings.HasSuffix(name, "-pod"+strings.ReplaceAll(uid, "-", "_")+".slice")
}

func readLimit(file string) int64 {
	content, _ := os.ReadFile(file) // unknown, then
	word, _, _ := strings.Cut(strings.TrimSpace(string(content)), " ")
	limit, _ := strconv.ParseInt(word, 10, 64)
	if word == "max" || limit < 0 || limit >= 1<<62 {
		return Unlimited
	}
	return limit
}
