package seccomp

// The tables follow the kernel's, as golang.org/x/sys/unix lists them. They
// are sorted, so that a lookup needs no map built when the shim starts.

// commonSyscalls exist on every supported architecture.
var commonSyscalls = []string{
	"accept", "accept4", "acct", "add_key", "adjtimex", "bind", "bpf", "brk", "cachestat", "capget",
	"capset", "chdir", "chroot", "clock_adjtime", "clock_getres", "clock_gettime", "clock_nanosleep",
	"clock_settime", "clone", "clone3", "close", "close_range", "connect", "copy_file_range",
	"delete_module", "dup", "dup3", "epoll_create1", "epoll_ctl", "epoll_pwait", "epoll_pwait2",
	"eventfd2", "execve", "execveat", "exit", "exit_group", "faccessat", "faccessat2", "fadvise64",
	"fallocate", "fanotify_init", "fanotify_mark", "fchdir", "fchmod", "fchmodat", "fchmodat2",
	"fchown", "fchownat", "fcntl", "fdatasync", "fgetxattr", "file_getattr", "file_setattr",
	"finit_module", "flistxattr", "flock", "fremovexattr", "fsconfig", "fsetxattr", "fsmount", "fsopen",
	"fspick", "fstat", "fstatfs", "fsync", "ftruncate", "futex", "futex_requeue", "futex_wait",
	"futex_waitv", "futex_wake", "get_mempolicy", "get_robust_list", "getcpu", "getcwd", "getdents64",
	"getegid", "geteuid", "getgid", "getgroups", "getitimer", "getpeername", "getpgid", "getpid",
	"getppid", "getpriority", "getrandom", "getresgid", "getresuid", "getrlimit", "getrusage", "getsid",
	"getsockname", "getsockopt", "gettid", "gettimeofday", "getuid", "getxattr", "getxattrat",
	"init_module", "inotify_add_watch", "inotify_init1", "inotify_rm_watch", "io_cancel", "io_destroy",
	"io_getevents", "io_pgetevents", "io_setup", "io_submit", "io_uring_enter", "io_uring_register",
	"io_uring_setup", "ioctl", "ioprio_get", "ioprio_set", "kcmp", "kexec_file_load", "kexec_load",
	"keyctl", "kill", "landlock_add_rule", "landlock_create_ruleset", "landlock_restrict_self",
	"lgetxattr", "linkat", "listen", "listmount", "listns", "listxattr", "listxattrat", "llistxattr",
	"lookup_dcookie", "lremovexattr", "lseek", "lsetxattr", "lsm_get_self_attr", "lsm_list_modules",
	"lsm_set_self_attr", "madvise", "map_shadow_stack", "mbind", "membarrier", "memfd_create",
	"memfd_secret", "migrate_pages", "mincore", "mkdirat", "mknodat", "mlock", "mlock2", "mlockall",
	"mmap", "mount", "mount_setattr", "move_mount", "move_pages", "mprotect", "mq_getsetattr",
	"mq_notify", "mq_open", "mq_timedreceive", "mq_timedsend", "mq_unlink", "mremap", "mseal", "msgctl",
	"msgget", "msgrcv", "msgsnd", "msync", "munlock", "munlockall", "munmap", "name_to_handle_at",
	"nanosleep", "newfstatat", "nfsservctl", "open_by_handle_at", "open_tree", "open_tree_attr",
	"openat", "openat2", "perf_event_open", "personality", "pidfd_getfd", "pidfd_open",
	"pidfd_send_signal", "pipe2", "pivot_root", "pkey_alloc", "pkey_free", "pkey_mprotect", "ppoll",
	"prctl", "pread64", "preadv", "preadv2", "prlimit64", "process_madvise", "process_mrelease",
	"process_vm_readv", "process_vm_writev", "pselect6", "ptrace", "pwrite64", "pwritev", "pwritev2",
	"quotactl", "quotactl_fd", "read", "readahead", "readlinkat", "readv", "reboot", "recvfrom",
	"recvmmsg", "recvmsg", "remap_file_pages", "removexattr", "removexattrat", "renameat", "renameat2",
	"request_key", "restart_syscall", "rseq", "rseq_slice_yield", "rt_sigaction", "rt_sigpending",
	"rt_sigprocmask", "rt_sigqueueinfo", "rt_sigreturn", "rt_sigsuspend", "rt_sigtimedwait",
	"rt_tgsigqueueinfo", "sched_get_priority_max", "sched_get_priority_min", "sched_getaffinity",
	"sched_getattr", "sched_getparam", "sched_getscheduler", "sched_rr_get_interval",
	"sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler", "sched_yield",
	"seccomp", "semctl", "semget", "semop", "semtimedop", "sendfile", "sendmmsg", "sendmsg", "sendto",
	"set_mempolicy", "set_mempolicy_home_node", "set_robust_list", "set_tid_address", "setdomainname",
	"setfsgid", "setfsuid", "setgid", "setgroups", "sethostname", "setitimer", "setns", "setpgid",
	"setpriority", "setregid", "setresgid", "setresuid", "setreuid", "setrlimit", "setsid",
	"setsockopt", "settimeofday", "setuid", "setxattr", "setxattrat", "shmat", "shmctl", "shmdt",
	"shmget", "shutdown", "sigaltstack", "signalfd4", "socket", "socketpair", "splice", "statfs",
	"statmount", "statx", "swapoff", "swapon", "symlinkat", "sync", "sync_file_range", "syncfs",
	"sysinfo", "syslog", "tee", "tgkill", "timer_create", "timer_delete", "timer_getoverrun",
	"timer_gettime", "timer_settime", "timerfd_create", "timerfd_gettime", "timerfd_settime", "times",
	"tkill", "truncate", "umask", "umount2", "uname", "unlinkat", "unshare", "userfaultfd", "utimensat",
	"vhangup", "vmsplice", "wait4", "waitid", "write", "writev",
}

// amd64Syscalls are the calls that arm64 never had, most of them older forms
// of a common one.
var amd64Syscalls = []string{
	"_sysctl", "access", "afs_syscall", "alarm", "arch_prctl", "chmod", "chown", "creat",
	"create_module", "dup2", "epoll_create", "epoll_ctl_old", "epoll_wait", "epoll_wait_old", "eventfd",
	"fork", "futimesat", "get_kernel_syms", "get_thread_area", "getdents", "getpgrp", "getpmsg",
	"inotify_init", "ioperm", "iopl", "lchown", "link", "lstat", "mkdir", "mknod", "modify_ldt", "open",
	"pause", "pipe", "poll", "putpmsg", "query_module", "readlink", "rename", "rmdir", "security",
	"select", "set_thread_area", "signalfd", "stat", "symlink", "sysfs", "time", "tuxcall", "unlink",
	"uprobe", "uretprobe", "uselib", "ustat", "utime", "utimes", "vfork", "vserver",
}
