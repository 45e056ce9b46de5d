package cgroup

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// PodIsUnlimited reports which limits kubelet has left off the cgroup of the
// pod with that UID, above path. With no such cgroup, it reports neither.
func PodIsUnlimited(path, uid string) (memory, cpu bool) {
	for path = filepath.Join("/", path); path != "/"; path = filepath.Dir(path) {
		if isPods(filepath.Base(path), uid) {
			pod := Cgroup{path: path}
			return holdsNoLimit(pod.file("memory", "memory.limit_in_bytes", "memory.max")), holdsNoLimit(pod.file("cpu", "cpu.cfs_quota_us", "cpu.max"))
		}
	}
	return false, false
}

// isPods knows the name that each of kubelet's drivers gives.
func isPods(name, uid string) bool {
	return name == "pod"+uid || strings.HasSuffix(name, "-pod"+strings.ReplaceAll(uid, "-", "_")+".slice")
}

func holdsNoLimit(file string) bool {
	content, _ := os.ReadFile(file) // one that cannot be read may hold any
	word, _, _ := strings.Cut(strings.TrimSpace(string(content)), " ")
	limit, _ := strconv.ParseInt(word, 10, 64)
	return word == "max" || limit < 0 || limit >= 1<<62
}
