package doctor

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/containerd/cgroups/v3"

	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/userns"
)

// olderThan compares a version such as "v1.7.2" or "6.1.0-18". One that it
// cannot read is not older.
func olderThan(version string, major, minor int) bool {
	var has [2]int
	_, err := fmt.Sscanf(strings.TrimPrefix(version, "v"), "%d.%d", &has[0], &has[1])
	return err == nil && slices.Compare(has[:], []int{major, minor}) < 0
}

func read(root fs.FS, name string) string {
	content, _ := fs.ReadFile(root, name) // a missing setting is off
	return strings.TrimSpace(string(content))
}

func (*exam) checkKernel(context.Context) Check { return judgeKernel(os.DirFS("/")) }

func judgeKernel(root fs.FS) Check {
	switch release := read(root, "proc/sys/kernel/osrelease"); {
	case olderThan(release, 5, 12):
		return failed("upgrade to Linux 5.12 or later", "Linux %s cannot pin a sandbox's mounts", release)
	case !strings.Contains(read(root, "proc/self/status"), "Seccomp_filters:"):
		return failed("use a kernel built with CONFIG_SECCOMP_FILTER", "Linux %s has no seccomp filters, which confine gVisor itself", release)
	case slices.Contains([]string{"", "0"}, read(root, "proc/sys/user/max_user_namespaces")):
		return failed("run 'sudo sysctl user.max_user_namespaces=15000'", "user namespaces are off, and gVisor runs in one")
	case read(root, "proc/sys/kernel/yama/ptrace_scope") == "3":
		return failed("set kernel.yama.ptrace_scope below 3, and reboot", "ptrace is off, and gVisor starts its processes with it")
	default:
		return ok("Linux %s", release)
	}
}

// cgroupSetup is what decides whether limits can be enforced.
type cgroupSetup struct {
	unified, systemd, rootless bool
	// uid owns a rootless containerd.
	uid              int
	acceptUnenforced bool
}

func (e *exam) checkCgroups(context.Context) Check {
	if e.config == nil {
		return needs("containerd and the config")
	}
	setup := cgroupSetup{
		unified: cgroups.Mode() == cgroups.Unified, systemd: daemon.UsesSystemd(), rootless: e.daemon.Rootless,
		uid: os.Geteuid(), acceptUnenforced: e.config.AcceptUnenforcedLimits,
	}
	if userns.Rootless() {
		setup.uid = int(userns.Owner())
	}
	return judgeCgroups(os.DirFS("/sys/fs/cgroup"), setup)
}

func judgeCgroups(root fs.FS, s cgroupSetup) Check {
	version, list := "cgroup v1", "cgroup.controllers"
	if s.unified {
		version = "cgroup v2"
	}
	if s.rootless && s.systemd {
		list = fmt.Sprintf("user.slice/user-%[1]d.slice/user@%[1]d.service/%s", s.uid, list)
	}
	missing := strings.Join(slices.DeleteFunc([]string{"memory", "pids", "cpu"}, func(controller string) bool {
		_, err := fs.Stat(root, controller+"/cgroup.procs")
		return !s.unified && err == nil || slices.Contains(strings.Fields(read(root, list)), controller)
	}), ", ")

	const delegate = "set 'Delegate=cpu memory pids' under [Service] with 'sudo systemctl edit user@.service', and log in again"
	var check Check
	switch {
	case s.rootless && !s.unified:
		check = failed("boot with systemd.unified_cgroup_hierarchy=1", "under cgroup v1, a rootless containerd cannot limit memory or CPU")
	case s.rootless && !s.systemd:
		// Without systemd, whoever made the cgroups may have handed one over.
		return warning("use systemd, which delegates cgroups to users", "a rootless containerd may have no cgroup here to limit memory and CPU")
	case s.rootless && missing == "cpu":
		return warning(delegate, "systemd does not delegate cpu to you, so a CPU limit, as in the strict profile, cannot be enforced")
	case s.rootless && missing != "":
		check = failed(delegate, "systemd does not delegate %s to you", missing)
	case missing != "":
		return failed("turn them on: see cgroup_disable and cgroup_enable on the kernel's command line", "%s lacks these controllers: %s", version, missing)
	default:
		return ok("%s, with memory, pids and cpu", version)
	}
	if s.acceptUnenforced {
		return warning(check.Fix, "%s; the config accepts that", check.Detail)
	}
	check.Fix += "; or set accept_unenforced_limits = true in ~/.config/bellglass/config.toml"
	return check
}
