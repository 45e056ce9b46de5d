package cgroup

import (
	stats1 "github.com/containerd/cgroups/v3/cgroup1/stats"
	stats2 "github.com/containerd/cgroups/v3/cgroup2/stats"
	"google.golang.org/protobuf/proto"
)

// Usage is what gVisor counts for a container that has no cgroup of its own.
type Usage struct {
	CPUNanos, Memory, MemoryLimit, Processes uint64
}

// Metrics is u in the form that containerd expects on this machine.
func (u Usage) Metrics() proto.Message {
	if unified() {
		return &stats2.Metrics{
			Pids:   &stats2.PidsStat{Current: u.Processes},
			CPU:    &stats2.CPUStat{UsageUsec: u.CPUNanos / 1000},
			Memory: &stats2.MemoryStat{Usage: u.Memory, Anon: u.Memory, UsageLimit: u.MemoryLimit},
		}
	}
	return &stats1.Metrics{
		Pids:   &stats1.PidsStat{Current: u.Processes},
		CPU:    &stats1.CPUStat{Usage: &stats1.CPUUsage{Total: u.CPUNanos}},
		Memory: &stats1.MemoryStat{TotalRSS: u.Memory, Usage: &stats1.MemoryEntry{Usage: u.Memory, Limit: u.MemoryLimit}},
	}
}
