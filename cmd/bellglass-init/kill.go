package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// killTimeout is how long a job's processes may take to die.
const killTimeout = 20 * time.Second

// kill signals a job and all that it started. After SIGKILL, it waits for their end.
func (j *job) kill(signal syscall.Signal) error {
	first := j.describe().Job.PID
	for deadline := time.Now().Add(killTimeout); !j.isGone(); time.Sleep(10 * time.Millisecond) {
		groups, err := groupsBelow(j.tender)
		// The first process first, or a shell would see its children die, and go on.
		if i := slices.Index(groups, first); i > 0 {
			groups[0], groups[i] = first, groups[0]
		}
		for _, group := range groups {
			if failure := syscall.Kill(-group, signal); failure != nil && failure != syscall.ESRCH {
				err = os.NewSyscallError("kill", failure)
			}
		}
		if err != nil || signal != syscall.SIGKILL {
			return err
		} else if time.Now().After(deadline) {
			return errors.New("some of its processes do not die")
		}
		_ = syscall.Kill(j.tender, syscall.SIGCONT) // a stopped one would reap none
	}
	return nil
}

// groupsBelow lists the process groups of a tender's descendants. They hold no
// other process, as a job has a session of its own. A signal to a group also
// reaches a child that is born meanwhile.
func groupsBelow(tender int) (groups []int, err error) {
	entries, err := os.ReadDir("/proc")
	children, groupOf := map[int][]int{}, map[int]int{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // it may have ended
		var state string
		var parent, group int
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent, &group); err == nil {
			children[parent], groupOf[pid] = append(children[parent], pid), group
		}
	}
	for next := children[tender]; len(next) > 0; next = next[1:] {
		// To kill, 0 would mean our own group, and 1 every process.
		if group := groupOf[next[0]]; group > 1 && !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
		next = append(next, children[next[0]]...)
		delete(children, next[0]) // a listing is no snapshot, so it may hold a circle
	}
	return groups, err
}
