package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// settleTime is how long a process may take to stop. One that is in a call for
// longer, as a parent is in vfork, still runs no more code of its own.
const settleTime = 2 * time.Second

// stopOthers stops every process but this one and the first, so that the files
// are those of one instant. Parents stop first and resume last: a shell that saw
// its command stop would put that in the background. What was stopped already stays so.
func stopOthers() (resume func(), err error) {
	var stopped []int
	resume = func() {
		for _, pid := range slices.Backward(stopped) {
			_ = syscall.Kill(pid, syscall.SIGCONT) // it may have been killed
		}
	}
	signalled := map[int]bool{}
	for deadline := time.Now().Add(settleTime); ; {
		parents, err := runningOthers()
		if err != nil {
			return resume, err
		}
		late, before := time.Now().After(deadline), len(stopped)
		// An exec that is just ending would orphan its children's group, and the kernel hangs up on one that is stopped.
		execRuns := slices.Contains(slices.Collect(maps.Values(parents)), 0)
		for pid, parent := range parents {
			if _, parentRuns := parents[parent]; signalled[pid] || !late && (parentRuns || execRuns && parent != 0) {
				continue
			}
			if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil && !errors.Is(err, syscall.ESRCH) {
				return resume, fmt.Errorf("cannot stop process %d: %w", pid, err)
			}
			stopped, signalled[pid] = append(stopped, pid), true
		}
		if len(parents) == 0 || late && len(stopped) == before {
			return resume, nil
		}
		time.Sleep(200 * time.Microsecond)
	}
}

// runningOthers gives the parent of each process in which a thread has not stopped.
// That of an exec is 0, and an exec counts until it has been reaped.
func runningOthers() (map[int]int, error) {
	entries, err := os.ReadDir("/proc")
	parents := map[int]int{}
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if pid <= 1 || pid == os.Getpid() {
			continue
		}
		tasks := "/proc/" + entry.Name() + "/task/"
		threads, _ := os.ReadDir(tasks) // it may have ended
		for _, thread := range threads {
			stat, _ := os.ReadFile(tasks + thread.Name() + "/stat")
			// The state and the parent follow the name, which may hold anything.
			fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
			if len(fields) > 1 && (!strings.Contains("TtZX", fields[0]) || fields[0] == "Z" && fields[1] == "0" && len(threads) == 1) {
				parents[pid], _ = strconv.Atoi(fields[1])
				break
			}
		}
	}
	return parents, err
}
