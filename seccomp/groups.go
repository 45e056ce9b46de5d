package seccomp

import "slices"

// Group names a set of syscalls that serve one purpose.
type Group string

// The groups. Only the two socket groups have calls in common: they differ in
// the address families that socket accepts.
const (
	Base          Group = "base"
	Files         Group = "files"
	Memory        Group = "memory"
	Processes     Group = "processes"
	Exec          Group = "exec"
	Signals       Group = "signals"
	Time          Group = "time"
	Events        Group = "events"
	Identity      Group = "identity"
	Scheduling    Group = "scheduling"
	SharedMemory  Group = "shared-memory"
	LocalSockets  Group = "local-sockets"
	IPSockets     Group = "ip-sockets"
	MessageQueues Group = "message-queues"
	AsyncIO       Group = "async-io"
	Debugging     Group = "debugging"
)

type groupDefinition struct {
	group    Group
	purpose  string
	syscalls []string
}

var groupDefinitions = []groupDefinition{
	{Base, "what every program needs to start, wait and exit; always on", []string{
		"arch_prctl", "exit", "exit_group", "futex", "futex_requeue", "futex_wait", "futex_waitv",
		"futex_wake", "get_robust_list", "getpid", "getppid", "getrandom", "getrlimit", "getrusage",
		"gettid", "landlock_add_rule", "landlock_create_ruleset", "landlock_restrict_self", "prctl",
		"prlimit64", "restart_syscall", "rseq", "rt_sigreturn", "seccomp", "set_robust_list",
		"set_tid_address", "setrlimit", "sysinfo", "uname",
	}},
	{Files, "open, read, write and manage files, folders and pipes", []string{
		"access", "chdir", "chmod", "chown", "close", "close_range", "copy_file_range", "creat", "dup",
		"dup2", "dup3", "faccessat", "faccessat2", "fadvise64", "fallocate", "fchdir", "fchmod", "fchmodat",
		"fchmodat2", "fchown", "fchownat", "fcntl", "fdatasync", "fgetxattr", "flistxattr", "flock",
		"fremovexattr", "fsetxattr", "fstat", "fstatfs", "fsync", "ftruncate", "futimesat", "getcwd",
		"getdents", "getdents64", "getxattr", "ioctl", "lchown", "lgetxattr", "link", "linkat", "listxattr",
		"llistxattr", "lremovexattr", "lseek", "lsetxattr", "lstat", "mkdir", "mkdirat", "mknod", "mknodat",
		"newfstatat", "open", "openat", "openat2", "pipe", "pipe2", "pread64", "preadv", "preadv2",
		"pwrite64", "pwritev", "pwritev2", "read", "readahead", "readlink", "readlinkat", "readv",
		"removexattr", "rename", "renameat", "renameat2", "rmdir", "sendfile", "setxattr", "splice", "stat",
		"statfs", "statx", "symlink", "symlinkat", "sync", "sync_file_range", "syncfs", "tee", "truncate",
		"umask", "unlink", "unlinkat", "utime", "utimensat", "utimes", "write", "writev",
	}},
	{Memory, "map, protect and lock memory", []string{
		"brk", "get_mempolicy", "madvise", "membarrier", "memfd_create", "mincore", "mlock", "mlock2",
		"mlockall", "mmap", "mprotect", "mremap", "msync", "munlock", "munlockall", "munmap",
	}},
	{Processes, "start and wait for threads and child processes, never in new namespaces", []string{
		"clone", "fork", "getpgid", "getpgrp", "getsid", "pidfd_open", "setpgid", "setsid", "vfork",
		"wait4", "waitid",
	}},
	{Exec, "run another program", []string{
		"execve", "execveat",
	}},
	{Signals, "send and handle signals", []string{
		"kill", "pause", "pidfd_send_signal", "rt_sigaction", "rt_sigpending", "rt_sigprocmask",
		"rt_sigqueueinfo", "rt_sigsuspend", "rt_sigtimedwait", "rt_tgsigqueueinfo", "sigaltstack",
		"signalfd", "signalfd4", "tgkill", "tkill",
	}},
	{Time, "read clocks, sleep and set timers", []string{
		"alarm", "clock_getres", "clock_gettime", "clock_nanosleep", "getitimer", "gettimeofday",
		"nanosleep", "setitimer", "time", "timer_create", "timer_delete", "timer_getoverrun",
		"timer_gettime", "timer_settime", "timerfd_create", "timerfd_gettime", "timerfd_settime", "times",
	}},
	{Events, "wait on descriptors and watch files", []string{
		"epoll_create", "epoll_create1", "epoll_ctl", "epoll_pwait", "epoll_pwait2", "epoll_wait",
		"eventfd", "eventfd2", "inotify_add_watch", "inotify_init", "inotify_init1", "inotify_rm_watch",
		"poll", "ppoll", "pselect6", "select",
	}},
	{Identity, "read user and group IDs, and set them to what they already are", []string{
		"capget", "capset", "getegid", "geteuid", "getgid", "getgroups", "getresgid", "getresuid", "getuid",
		"setfsgid", "setfsuid", "setgid", "setgroups", "setregid", "setresgid", "setresuid", "setreuid",
		"setuid",
	}},
	{Scheduling, "priorities and CPU affinity", []string{
		"getcpu", "getpriority", "ioprio_get", "ioprio_set", "sched_get_priority_max",
		"sched_get_priority_min", "sched_getaffinity", "sched_getattr", "sched_getparam",
		"sched_getscheduler", "sched_rr_get_interval", "sched_setaffinity", "sched_setattr",
		"sched_setparam", "sched_setscheduler", "sched_yield", "setpriority",
	}},
	{SharedMemory, "System V shared memory and semaphores", []string{
		"semctl", "semget", "semop", "semtimedop", "shmat", "shmctl", "shmdt", "shmget",
	}},
	{LocalSockets, "Unix sockets", []string{
		"accept", "accept4", "bind", "connect", "getpeername", "getsockname", "getsockopt", "listen",
		"recvfrom", "recvmmsg", "recvmsg", "sendmmsg", "sendmsg", "sendto", "setsockopt", "shutdown",
		"socket", "socketpair",
	}},
	{IPSockets, "TCP and UDP sockets, and listing interfaces over netlink", []string{
		"accept", "accept4", "bind", "connect", "getpeername", "getsockname", "getsockopt", "listen",
		"recvfrom", "recvmmsg", "recvmsg", "sendmmsg", "sendmsg", "sendto", "setsockopt", "shutdown",
		"socket",
	}},
	{MessageQueues, "System V and POSIX message queues", []string{
		"mq_getsetattr", "mq_notify", "mq_open", "mq_timedreceive", "mq_timedsend", "mq_unlink", "msgctl",
		"msgget", "msgrcv", "msgsnd",
	}},
	{AsyncIO, "the kernel's older asynchronous I/O, which some databases use", []string{
		"io_cancel", "io_destroy", "io_getevents", "io_pgetevents", "io_setup", "io_submit",
	}},
	{Debugging, "trace and inspect other processes in the sandbox", []string{
		"kcmp", "personality", "pidfd_getfd", "process_vm_readv", "process_vm_writev", "ptrace",
	}},
}

// Groups lists every group.
func Groups() []Group {
	groups := make([]Group, len(groupDefinitions))
	for i, definition := range groupDefinitions {
		groups[i] = definition.group
	}
	return groups
}

// Known reports whether g is one of Groups.
func (g Group) Known() bool { return g.definition().group != "" }

// Purpose says in a few words what the group lets a program do.
func (g Group) Purpose() string { return g.definition().purpose }

// Syscalls lists the group's calls, on all architectures together.
func (g Group) Syscalls() []string { return slices.Clone(g.definition().syscalls) }

func (g Group) holds(name string) bool { return slices.Contains(g.definition().syscalls, name) }

func (g Group) definition() groupDefinition {
	for _, definition := range groupDefinitions {
		if definition.group == g {
			return definition
		}
	}
	return groupDefinition{}
}
