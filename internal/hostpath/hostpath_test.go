package hostpath

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

// A link could appear there later, and the final slash would follow it.
func TestOnlyADestinationMayBeAMissingFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	if _, err := Pin("new/"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Pin gives %v, want a missing file", err)
	}
	pinned, err := PinDestination("new/")
	assert.NoError(t, err)
	defer pinned.Close()
	assert.NoError(t, os.Mkdir(pinned.Path, 0o700))
	assert.NoError(t, os.Remove("new"))
}

func TestFileIsNoFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	assert.NoError(t, os.WriteFile("file", nil, 0o600))
	_, err := Resolve("file")
	assert.NoError(t, err)
	if _, err := Resolve("file/"); err == nil {
		t.Error("file/ was resolved")
	}
	if _, err := Pin("file/below"); err == nil {
		t.Error("file/below was pinned")
	}
}

func TestLinkCountsOnlyInRootsFolder(t *testing.T) {
	if _, err := Resolve("/proc/self/status"); err != nil {
		t.Errorf("a link in a folder of root's gave %v", err)
	}
	// Under root, the link is root's own, as one that a sandbox has moved.
	t.Chdir(t.TempDir())
	assert.NoError(t, errors.Join(os.Mkdir("shared", 0o700), os.Chmod("shared", 0o777), os.Mkdir("shared/sub", 0o755)))
	for _, link := range []string{"shared/link", "shared/sub/link"} {
		assert.NoError(t, os.Symlink("/etc", link))
		_, resolved := Resolve(link)
		_, pinned := Pin(link + "/passwd")
		_, destination := PinDestination(link)
		for _, err := range []error{resolved, pinned, destination} {
			if _, refused := errors.AsType[*LinkError](err); !refused {
				t.Errorf("%s gave %v", link, err)
			}
		}
	}
}

func TestProcLinkMustLeadWhereItsTextDoes(t *testing.T) {
	dir := t.TempDir()
	process := exec.Command("cat")
	process.Dir, process.SysProcAttr = dir, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWUSER}
	in, err := process.StdinPipe()
	assert.NoError(t, errors.Join(err, process.Start()))
	defer func() { _, _ = in.Close(), process.Wait() }()
	kept, err := os.Create(dir + "/kept")
	assert.NoError(t, err)
	gone, err := os.Create(dir + "/gone")
	assert.NoError(t, errors.Join(err, os.Remove(dir+"/gone"), os.WriteFile(dir+"/gone (deleted)", nil, 0o600)))
	defer func() { _, _ = kept.Close(), gone.Close() }()

	for path, want := range map[string]bool{
		fmt.Sprintf("/proc/%d/root%s", process.Process.Pid, dir): true,
		fmt.Sprintf("/proc/%d/cwd/kept", process.Process.Pid):    true,
		OfDescriptor(gone.Fd()):                                  true,
		fmt.Sprintf("/dev/fd/%d", kept.Fd()):                     false,
		"/proc/self/root" + dir:                                  false,
	} {
		_, err := Resolve(path)
		link, refused := errors.AsType[*LinkError](err)
		assert.Equal(t, path+" misleads", refused && link.Misleads, want)
		if !want && os.Geteuid() == 0 {
			assert.NoError(t, err)
		}
	}
}

func TestRootlessTrustsAnUnmappedOwnerOnlyInTheSystemsFolders(t *testing.T) {
	rule := Rule{Rootless: true, Lstat: func(path string) (uint32, fs.FileMode, bool) {
		if path == "/tmp" {
			return unmappedID, fs.ModeDir | fs.ModeSticky | 0o777, true
		}
		return unmappedID, fs.ModeDir | 0o755, true
	}}
	for want, dirs := range map[bool][]string{
		true:  {"/", "/srv", "/var", "/usr/share/zoneinfo", "/etc", "/var/lib", "/etc/.ro123", "/var/lib/.ro123"},
		false: {"/srv/shared", "/tmp", "/tmp/x", "/home/other", "/usrx/a", "/run/other", "/var/lib/.ro123/other", "/srv/.ro123"},
	} {
		for _, dir := range dirs {
			assert.Equal(t, dir+" is trusted", rule.TrustsLinksIn(dir), want)
		}
	}
}
