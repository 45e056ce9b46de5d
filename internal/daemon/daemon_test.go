package daemon

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) (string, *net.UnixListener) {
	path := filepath.Join(t.TempDir(), "s")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return path, listener
}

// running stands in for a containerd with the given environment.
func running(t *testing.T, environment ...string) *Daemon {
	process := exec.Command("cat")
	process.Env = append(environment, "LC_ALL=C")
	in, err := process.StdinPipe()
	must(t, err)
	out, err := process.StdoutPipe()
	must(t, errors.Join(err, process.Start()))
	t.Cleanup(func() { _, _ = in.Close(), process.Wait() })
	// The environment shows in /proc only once the program runs.
	_, _ = in.Write([]byte{0})
	_, err = out.Read([]byte{0})
	must(t, err)
	return &Daemon{PID: process.Process.Pid, Rootless: true}
}

func write(t *testing.T, path string) string {
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o755)))
	return path
}

func TestFlagComesBeforeEnvironment(t *testing.T) {
	flag, _ := listen(t)
	variable, _ := listen(t)
	t.Setenv(AddressEnv, "unix://"+variable)
	for address, want := range map[string]string{flag: flag, "unix://" + flag: flag, "": variable} {
		if d, err := Find(address); err != nil || d.Address != want || d.PID != os.Getpid() {
			t.Errorf("Find(%q) = %+v, %v", address, d, err)
		}
	}
	for _, find := range []func(string) (*Daemon, error){Find, Assume} {
		if d, err := find(flag + ".gone"); err == nil || !strings.Contains(err.Error(), "no containerd answers at "+flag) {
			t.Errorf("a named socket that is gone gave %+v, %v", d, err)
		}
	}
}

func TestFirstThatAnswersWins(t *testing.T) {
	stale, listener := listen(t)
	listener.SetUnlinkOnClose(false)
	must(t, listener.Close())
	first, _ := listen(t)
	second, _ := listen(t)
	if d, err := firstOf(stale, first, second); err != nil || d.Address != first {
		t.Errorf("got %+v, %v", d, err)
	}
	must(t, os.Chmod(first, 0))
	if _, err := firstOf(first, second); errors.Is(err, fs.ErrPermission) == (os.Geteuid() == 0) {
		t.Errorf("uid %d and a socket of mode 0 gave %v", os.Geteuid(), err)
	}
}

func TestRootlessAddress(t *testing.T) {
	t.Setenv("XDG_RUNTIME_DIR", t.TempDir())
	file := write(t, filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "containerd-rootless", "child_pid"))
	for text, pid := range map[string]int{"42\n": 42, "": 0, "self": 0} {
		must(t, os.WriteFile(file, []byte(text), 0o644))
		if got := rootlessAddress(); got != "/proc/"+strconv.Itoa(pid)+"/root"+SystemAddress {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

func TestPlacesFollowContainerdsEnvironment(t *testing.T) {
	home, other := t.TempDir(), t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv(ConfigEnv, "/ours.toml")
	inHome, inOther := write(t, home+"/.config/bellglass/config.toml"), write(t, other+"/bellglass/config.toml")
	for _, c := range []struct{ variable, inOptions, want string }{
		{"A=b", "", inHome},
		{"XDG_CONFIG_HOME=" + other, "", inOther},
		{"XDG_CONFIG_HOME=relative", "", inHome},
		{"XDG_CONFIG_HOME=" + home, "", ""},
		{ConfigEnv + "=/its.toml", "", "/its.toml"},
		{ConfigEnv + "=/its.toml", "/options.toml", "/options.toml"},
	} {
		if got, err := running(t, "HOME="+home, c.variable).ConfigPath(c.inOptions); got != c.want || err != nil {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
	for variable, want := range map[string]string{ConfigEnv + "=its.toml": "not absolute", "HOME=relative": "cannot tell where"} {
		if _, err := running(t, variable).ConfigPath(""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", variable, err)
		}
	}
	if got, _ := running(t, "HOME="+home).LogDir(); got != home+"/.local/state/bellglass" {
		t.Errorf("the log is in %s", got)
	}
	if got, _ := new(Daemon).ConfigPath(""); got != "/ours.toml" {
		t.Errorf("with containerd's environment hidden, the config is %s", got)
	}
}

func TestRootlessMeansRootlessKit(t *testing.T) {
	if running(t, "container=lxc").runsInRootlessKit(100000) {
		t.Error("the root of a system container counts as rootless")
	}
	if !running(t, "ROOTLESSKIT_STATE_DIR=/run/user/1000/kit").runsInRootlessKit(1000) {
		t.Error("RootlessKit does not count as rootless")
	}
}

func TestFindShim(t *testing.T) {
	bin, shim := t.TempDir(), write(t, filepath.Join(t.TempDir(), "release", wire.ShimProgram))
	must(t, os.Symlink(shim, filepath.Join(bin, wire.ShimProgram)))
	if got, err := running(t, "PATH="+t.TempDir()+":"+bin).FindShim(); got != shim {
		t.Errorf("got %q, %v", got, err)
	}
	t.Chdir(bin)
	if got, err := running(t, "PATH=.").FindShim(); err == nil {
		t.Errorf("a relative folder gave %s", got)
	}
}

func TestDanglingLinkAboveTheConfigIsAnError(t *testing.T) {
	for _, name := range []string{".config", ".config/bellglass"} {
		home := t.TempDir()
		link, d := filepath.Join(home, name), running(t, "HOME="+home)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(home+"/dotfiles", link)))
		if got, err := d.ConfigPath(""); err == nil || !strings.Contains(err.Error(), link) {
			t.Errorf("%s gave %q, %v", name, got, err)
		}
		must(t, os.Mkdir(home+"/dotfiles", 0o755))
		if got, err := d.ConfigPath(""); got != "" || err != nil {
			t.Errorf("%s, to an empty folder, gave %q, %v", name, got, err)
		}
	}
}

func TestOurEnvironmentNamesNoPlaceToInstall(t *testing.T) {
	t.Setenv(ConfigEnv, "/ours.toml")
	for want, d := range map[string]*Daemon{"/etc/bellglass/config.toml": {}, "/its.toml": running(t, ConfigEnv+"=/its.toml")} {
		if got, err := d.ConfigPlace(); got != want || err != nil {
			t.Errorf("got %q, %v, want %s", got, err, want)
		}
	}
}
