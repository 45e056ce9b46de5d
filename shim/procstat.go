package shim

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// startTime tells a process from a later one with the same pid.
func startTime(pid int) string { return statField(pid, 22) }

// isLive reports whether a process exists and has not begun to exit.
func isLive(pid int) bool {
	const exiting = 0x4 // the kernel's PF_EXITING
	flags, err := strconv.ParseUint(statField(pid, 9), 10, 64)
	return err == nil && flags&exiting == 0
}

// statField is a field after the name in a process's stat file, numbered as in proc(5).
func statField(pid, number int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:])); len(fields) > number-3 {
		return fields[number-3]
	}
	return ""
}
