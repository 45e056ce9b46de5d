package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
)

func describeMachine() string {
	processor := runtime.GOARCH
	if _, rest, found := strings.Cut(readText("/proc/cpuinfo"), "model name\t: "); found {
		processor, _, _ = strings.Cut(rest, "\n")
	}
	cgroups := "v1"
	if readText("/sys/fs/cgroup/cgroup.controllers") != "" {
		cgroups = "v2"
	}
	return fmt.Sprintf("%d cores of %s, Linux %s, cgroup %s", runtime.NumCPU(), processor, readText("/proc/sys/kernel/osrelease"), cgroups)
}

func loadAverage() string {
	lastMinute, _, _ := strings.Cut(readText("/proc/loadavg"), " ")
	return lastMinute
}

func readText(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}
