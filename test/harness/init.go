package harness

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Hostname is the machine's name inside a daemon's namespaces.
const Hostname = "testbed"

// hidden are the folders that a daemon sees empty.
var hidden = []string{"/run", "/var/lib", "/var/log"}

// runInit is PID 1 of a daemon's namespaces.
func runInit(dir string) error {
	if os.Getpid() != 1 {
		return errors.New("not in a new PID namespace")
	}
	// The kernel then reaps orphans, such as shims, for us.
	signal.Ignore(unix.SIGCHLD)

	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	for _, step := range []func(dir string) error{isolateCgroups, isolateState, isolateEtc, isolateNetwork} {
		if err := step(dir); err != nil {
			return err
		}
	}
	// Shared as under systemd, but only among the namespaces made from this one.
	if err := mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""); err != nil {
		return err
	}
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

func mount(source, target, fsType string, flags uintptr, data string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(source, target, fsType, flags, data); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}

// isolateCgroups makes the daemon's cgroup the root of every hierarchy.
func isolateCgroups(dir string) error {
	cgroups, err := hierarchies(filepath.Base(dir))
	if err != nil {
		return err
	}
	for _, h := range cgroups {
		if err := joinCgroup(h.dir); err != nil {
			return err
		}
	}
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("create a cgroup namespace: %w", err)
	}
	// Such as cpu, which points to cpu,cpuacct.
	aliases := map[string]string{}
	entries, _ := filepath.Glob(cgroupRoot + "/*")
	for _, entry := range entries {
		if target, err := os.Readlink(entry); err == nil {
			aliases[entry] = target
		}
	}

	if err := errors.Join(
		unix.Unmount("/sys", unix.MNT_DETACH),
		mount("sysfs", "/sys", "sysfs", 0, ""),
		mount("proc", "/proc", "proc", 0, ""),
	); err != nil {
		return err
	}
	if len(cgroups) != 1 || !cgroups[0].unified() {
		if err := mount("tmpfs", cgroupRoot, "tmpfs", 0, "mode=755"); err != nil {
			return err
		}
	}
	for _, h := range cgroups {
		if err := mount(h.fsType, h.mountpoint, h.fsType, 0, h.options); err != nil {
			return err
		}
		if h.unified() {
			if err := joinCgroup(filepath.Join(h.mountpoint, h.leaf())); err != nil {
				return err
			}
			delegateControllers(h.mountpoint)
		}
	}
	for alias, target := range aliases {
		if err := os.Symlink(target, alias); err != nil {
			return err
		}
	}
	return nil
}

func isolateState(dir string) error {
	return errors.Join(
		mount("tmpfs", "/run", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"),
		mount(filepath.Join(dir, "lib"), "/var/lib", "", unix.MS_BIND, ""),
		mount(filepath.Join(dir, "log"), "/var/log", "", unix.MS_BIND, ""),
	)
}

// isolateEtc makes changes to /etc private, and hides the machine's own
// container and name settings.
func isolateEtc(string) error {
	const upper, work = "/run/.etc/upper", "/run/.etc/work"
	if err := errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755)); err != nil {
		return err
	}
	if err := mount("overlay", "/etc", "overlay", 0, "lowerdir=/etc,upperdir="+upper+",workdir="+work); err != nil {
		return err
	}
	for _, name := range []string{"bellglass", "cni", "containerd", "nerdctl", "hosts", "resolv.conf"} {
		if err := os.RemoveAll("/etc/" + name); err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile("/etc/hosts", []byte("127.0.0.1 localhost "+Hostname+"\n::1 localhost\n"), 0o644),
		// An address kept for documentation, with no route to it. Given only a
		// loopback one, nerdctl would put public servers in its place.
		os.WriteFile("/etc/resolv.conf", []byte("nameserver 192.0.2.53\nnameserver 2001:db8::53\n"), 0o644),
	)
}

func isolateNetwork(string) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback), unix.Sethostname([]byte(Hostname)))
}
