package doctor

import (
	"strings"
	"testing"
	"testing/fstest"
)

func expect(t *testing.T, got Check, status Status, fix string) {
	t.Helper()
	if got.Status != status || !strings.Contains(got.Fix, fix) || (got.Fix == "") != (status == OK) {
		t.Errorf("got %+v, want %s and a fix with %q", got, status, fix)
	}
}

func TestJudgeKernel(t *testing.T) {
	judge := func(path, content string) Check {
		root := fstest.MapFS{
			"proc/sys/kernel/osrelease":         {Data: []byte("6.1.0-18-amd64\n")},
			"proc/self/status":                  {Data: []byte("Seccomp_filters:\t0\n")},
			"proc/sys/user/max_user_namespaces": {Data: []byte("15000\n")},
		}
		root[path] = &fstest.MapFile{Data: []byte(content)}
		return judgeKernel(root)
	}
	expect(t, judge("proc/sys/kernel/osrelease", "5.12.0"), OK, "")
	expect(t, judge("proc/sys/kernel/osrelease", "5.4.0-150"), Failed, "5.12")
	expect(t, judge("proc/self/status", ""), Failed, "CONFIG_SECCOMP_FILTER")
	expect(t, judge("proc/sys/user/max_user_namespaces", "0\n"), Failed, "sysctl")
	expect(t, judge("proc/sys/kernel/yama/ptrace_scope", "3\n"), Failed, "ptrace_scope")
}

func TestJudgeCgroups(t *testing.T) {
	v1 := fstest.MapFS{"memory/cgroup.procs": {}, "pids/cgroup.procs": {}, "cpu/cgroup.procs": {}}
	v2 := func(machine, delegated string) fstest.MapFS {
		return fstest.MapFS{
			"cgroup.controllers": {Data: []byte(machine)},
			"user.slice/user-1000.slice/user@1000.service/cgroup.controllers": {Data: []byte(delegated)},
		}
	}
	const all = "cpuset cpu memory pids"
	user := cgroupSetup{unified: true, systemd: true, rootless: true, uid: 1000}
	expect(t, judgeCgroups(v1, cgroupSetup{}), OK, "")
	expect(t, judgeCgroups(v1, cgroupSetup{rootless: true}), Failed, "accept_unenforced_limits")
	expect(t, judgeCgroups(v1, cgroupSetup{rootless: true, acceptUnenforced: true}), Warning, "unified_cgroup_hierarchy")
	expect(t, judgeCgroups(v2("cpu pids", ""), cgroupSetup{unified: true}), Failed, "cgroup_enable")
	expect(t, judgeCgroups(v2(all, all), user), OK, "")
	expect(t, judgeCgroups(v2(all, "memory pids"), user), Warning, "Delegate=")
	expect(t, judgeCgroups(v2(all, ""), user), Failed, "Delegate=")
}
