package learn

import (
	"slices"

	"github.com/bellglass/bellglass/seccomp"
)

// everyday groups are learned with any run. Programs reach into them on a whim:
// a larger input starts a thread, and a slower one sleeps.
var everyday = []seccomp.Group{
	seccomp.Files, seccomp.Memory, seccomp.Processes, seccomp.Signals, seccomp.Time,
	seccomp.Events, seccomp.Identity, seccomp.Scheduling,
}

// families are the abilities that a job has to show that it uses. One call of a
// family brings the rest; so does one of a group that is not everyday.
var families = [][]string{
	{"mknod", "mknodat"},
	{"memfd_create"},
	{"mlock", "mlock2", "mlockall", "munlock", "munlockall"},
	{"inotify_add_watch", "inotify_init", "inotify_init1", "inotify_rm_watch"},
	{"splice", "tee"},
	{"sync", "syncfs"},
	{"capset", "setfsgid", "setfsuid", "setgroups"},
	{"ioprio_set", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler", "setpriority"},
	{"semctl", "semget", "semop", "semtimedop"},
	{"shmat", "shmctl", "shmdt", "shmget"},
}

// related lists the calls that come with one.
func related(name string) []string {
	if i := slices.IndexFunc(families, func(family []string) bool { return slices.Contains(family, name) }); i >= 0 {
		return families[i]
	}
	if group := groupOf(name); !slices.Contains(everyday, group) {
		return group.Syscalls()
	}
	return nil
}

// widen adds to the calls that a run made those that another may well make.
func widen(used set) set {
	wide := used.union(nil)
	for _, group := range everyday {
		for _, name := range group.Syscalls() {
			if related(name) == nil {
				wide[name] = true
			}
		}
	}
	for name := range used {
		wide = wide.union(setOf(related(name)))
	}
	return wide
}

// groupOf is empty for a call that is in no group.
func groupOf(name string) seccomp.Group {
	for _, group := range seccomp.Groups() {
		if slices.Contains(group.Syscalls(), name) {
			return group
		}
	}
	return ""
}
