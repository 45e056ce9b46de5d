package seccomp

import "slices"

// forbiddenSyscalls are the calls that no policy can allow.
var forbiddenSyscalls = []struct {
	reason   string
	syscalls []string
}{
	{"it creates or enters namespaces", []string{
		"setns", "unshare",
	}},
	{"its flags lie in memory, where no filter can check them for new namespaces; programs fall back to clone", []string{
		"clone3",
	}},
	{"it changes mounts or the root folder", []string{
		"chroot", "fsconfig", "fsmount", "fsopen", "fspick", "mount", "mount_setattr", "move_mount",
		"open_tree", "open_tree_attr", "pivot_root", "umount2",
	}},
	{"io_uring does I/O and opens sockets without passing the filter", []string{
		"io_uring_enter", "io_uring_register", "io_uring_setup",
	}},
	{"it loads code into the kernel", []string{
		"bpf", "create_module", "delete_module", "finit_module", "init_module", "kexec_file_load",
		"kexec_load",
	}},
	{"it reaches the kernel keyrings", []string{
		"add_key", "keyctl", "request_key",
	}},
	{"it opens files without a path", []string{
		"open_by_handle_at",
	}},
	{"it controls the machine", []string{
		"acct", "ioperm", "iopl", "reboot", "swapoff", "swapon",
	}},
}

// Forbidden reports whether no policy can allow the call, and why.
func Forbidden(name string) (reason string, forbidden bool) {
	for _, set := range forbiddenSyscalls {
		if slices.Contains(set.syscalls, name) {
			return set.reason, true
		}
	}
	return "", false
}
