package seccomp

import (
	"encoding/binary"
	"slices"
	"testing"

	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/bpfexport"
)

var architectures = map[Arch]struct {
	libseccomp libseccomp.ScmpArch
	audit      uint32
}{
	AMD64: {libseccomp.ArchAMD64, unix.AUDIT_ARCH_X86_64},
	ARM64: {libseccomp.ArchARM64, unix.AUDIT_ARCH_AARCH64},
}

// newerThanLibseccomp lists the calls that libseccomp 2.5.3 may not know.
var newerThanLibseccomp = []string{
	"cachestat", "fchmodat2", "file_getattr", "file_setattr", "futex_requeue", "futex_wait", "futex_waitv", "futex_wake",
	"getxattrat", "listmount", "listns", "listxattrat", "lsm_get_self_attr", "lsm_list_modules", "lsm_set_self_attr",
	"map_shadow_stack", "mseal", "open_tree_attr", "removexattrat", "rseq_slice_yield", "set_mempolicy_home_node",
	"setxattrat", "statmount", "uprobe", "uretprobe",
}

const highestSyscall = 600

func TestTablesAgreeWithLibseccomp(t *testing.T) {
	for arch, ids := range architectures {
		for _, name := range Syscalls() {
			// libseccomp gives a negative number to a call of another architecture.
			number, err := libseccomp.GetSyscallFromNameByArch(name, ids.libseccomp)
			if has := err == nil && number >= 0; has != arch.Has(name) && !slices.Contains(newerThanLibseccomp, name) {
				t.Errorf("%s has %s: libseccomp says %t", arch, name, has)
			}
		}
		for number := range libseccomp.ScmpSyscall(highestSyscall) {
			if name, err := number.GetNameByArch(ids.libseccomp); err == nil && !arch.Has(name) {
				t.Errorf("the table for %s lacks %s", arch, name)
			}
		}
	}
}

// program runs a filter as libseccomp compiled it.
type program struct {
	t    *testing.T
	arch Arch
	vm   *bpf.VM
}

func compile(t *testing.T, policy Policy, arch Arch) program {
	t.Helper()
	code, _, err := bpfexport.Compile(mustGenerate(t, policy, arch), bpfexport.Binary)
	if err != nil {
		t.Fatal(err)
	}
	raw := make([]bpf.RawInstruction, len(code)/8)
	if _, err := binary.Decode(code, binary.LittleEndian, raw); err != nil {
		t.Fatal(err)
	}
	instructions, _ := bpf.Disassemble(raw)
	vm, err := bpf.NewVM(instructions)
	if err != nil {
		t.Fatal(err)
	}
	return program{t, arch, vm}
}

func (p program) action(audit, number uint32, args ...uint64) uint32 {
	// struct seccomp_data, in the big-endian words that this machine loads.
	data := make([]byte, 64)
	binary.BigEndian.PutUint32(data, number)
	binary.BigEndian.PutUint32(data[4:], audit)
	for i, arg := range args {
		binary.BigEndian.PutUint32(data[16+8*i:], uint32(arg))
		binary.BigEndian.PutUint32(data[20+8*i:], uint32(arg>>32))
	}
	action, err := p.vm.Run(data)
	if err != nil {
		p.t.Fatal(err)
	}
	return uint32(action)
}

func (p program) expect(allowed bool, name string, args ...uint64) {
	p.t.Helper()
	number, err := libseccomp.GetSyscallFromNameByArch(name, architectures[p.arch].libseccomp)
	if err != nil {
		p.t.Fatalf("%s: %v", name, err)
	}
	want := uint32(unix.SECCOMP_RET_ERRNO | unix.ENOSYS)
	if allowed {
		want = unix.SECCOMP_RET_ALLOW
	}
	if got := p.action(architectures[p.arch].audit, uint32(number), args...); got != want {
		p.t.Errorf("%s: %s%#x gives %#x, want %#x", p.arch, name, args, got, want)
	}
}

func TestEachGroupAllowsItsCallsAlone(t *testing.T) {
	for arch, ids := range architectures {
		for _, group := range Groups() {
			p := compile(t, Policy{Groups: []Group{group}}, arch)
			family := uint64(unix.AF_UNIX)
			if group == IPSockets {
				family = unix.AF_INET
			}
			for number := range libseccomp.ScmpSyscall(highestSyscall) {
				if name, err := number.GetNameByArch(ids.libseccomp); err == nil {
					p.expect(group.holds(name) || Base.holds(name), name, family, unix.SOCK_STREAM)
				}
			}
		}
	}
}

func TestNoPolicyAllowsNamespaces(t *testing.T) {
	const thread = unix.CLONE_VM | unix.CLONE_FS | unix.CLONE_FILES | unix.CLONE_SIGHAND | unix.CLONE_THREAD | unix.CLONE_SETTLS
	for arch := range architectures {
		p := compile(t, loosest(), arch)
		p.expect(true, "clone", thread)
		p.expect(true, "clone", uint64(unix.SIGCHLD))
		for _, flag := range []uint64{
			unix.CLONE_NEWNS, unix.CLONE_NEWCGROUP, unix.CLONE_NEWUTS, unix.CLONE_NEWIPC, unix.CLONE_NEWUSER, unix.CLONE_NEWPID, unix.CLONE_NEWNET,
		} {
			p.expect(false, "clone", flag|uint64(unix.SIGCHLD))
			p.expect(false, "clone", flag|1<<40)
		}
		for _, name := range []string{"clone3", "unshare", "setns", "mount", "io_uring_setup", "bpf", "keyctl"} {
			p.expect(false, name)
		}
	}
}

func TestSocketRules(t *testing.T) {
	both := []Group{LocalSockets, IPSockets}
	for name, c := range map[string]struct {
		policy    Policy
		local, ip bool
	}{
		"loosest":              {loosest(), true, true},
		"no IP":                {Policy{Groups: both, Deny: []string{"@ip-sockets"}}, true, false},
		"no Unix":              {Policy{Groups: both, Deny: []string{"@local-sockets"}}, false, true},
		"socket by name":       {Policy{Allow: []string{"socket", "socketpair"}}, true, false},
		"no socket group left": {Policy{}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			for arch := range architectures {
				p := compile(t, c.policy, arch)
				for family := range uint64(unix.AF_MAX) {
					for kind := range uint64(16) {
						for _, flags := range []uint64{0, unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK} {
							local := c.local && family == unix.AF_UNIX
							inet := (family == unix.AF_INET || family == unix.AF_INET6) && (kind == unix.SOCK_STREAM || kind == unix.SOCK_DGRAM)
							p.expect(local || c.ip && (inet || family == unix.AF_NETLINK), "socket", family, kind|flags, 0)
							p.expect(local, "socketpair", family, kind|flags, 0)
						}
					}
				}
				p.expect(false, "socket", unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_NETFILTER)
				// The kernel reads only the low half of these arguments.
				p.expect(false, "socket", unix.AF_PACKET|1<<32, unix.SOCK_DGRAM)
				p.expect(false, "socket", unix.AF_INET, unix.SOCK_RAW|1<<32)
			}
		})
	}
}

func TestOtherCallingConventionsAreNotAllowed(t *testing.T) {
	const x32Bit = 0x40000000
	p := compile(t, loosest(), AMD64)
	if p.action(unix.AUDIT_ARCH_X86_64, 1) != unix.SECCOMP_RET_ALLOW {
		t.Fatal("the native write is not allowed")
	}
	if p.action(unix.AUDIT_ARCH_I386, 1) == unix.SECCOMP_RET_ALLOW || p.action(unix.AUDIT_ARCH_X86_64, x32Bit|1) == unix.SECCOMP_RET_ALLOW {
		t.Error("a 32-bit call is allowed")
	}
}
