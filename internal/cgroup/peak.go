package cgroup

import (
	"fmt"
	"os"
	"time"
)

// Peak is the most memory that the cgroup has held, and the CPU time that it
// has used. A figure that the kernel does not keep is zero.
func (c *Cgroup) Peak() (memory int64, cpu time.Duration) {
	memory, _ = readNumber(c.file("memory", "memory.max_usage_in_bytes", "memory.peak"))
	usage := c.file("cpuacct", "cpuacct.usage", "cpu.stat")
	if !unified() {
		nanos, _ := readNumber(usage)
		return memory, time.Duration(nanos)
	}
	var micros int64
	content, _ := os.ReadFile(usage)
	_, _ = fmt.Sscanf(string(content), "usage_usec %d", &micros)
	return memory, time.Duration(micros) * time.Microsecond
}
