//go:build e2e

package dist

import (
	"cmp"
	"debug/elf"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// Some images tell dpkg to leave out the manual.
const installDeb = `dpkg --no-triggers --path-include='/usr/share/*' -i "$0"`

func TestDeb(t *testing.T) {
	m := newMachine(t)
	deb, version := built(t, ".deb")
	m.Script(`cd "${0%/*}" && sha256sum --check SHA256SUMS | grep -c OK`, deb).Prints(t, "2")
	m.Script(installDeb, deb).OK(t)
	m.Script("bellglass install").OK(t)
	wantToWork(t, m, version)
	wantManual(t, m, version)
	assert.Contains(t, m.Read(t, "/usr/lib/systemd/system/bellglass-serve.service"), "ExecStart=bellglass serve")

	m.Script("bellglass uninstall").OK(t)
	wantConfigRestored(t, m)

	// An upgrade keeps the handler, and a removal takes it along.
	m.Script("bellglass install; "+installDeb, deb).OK(t)
	assert.Contains(t, m.Read(t, configPath), "runtimes.bellglass")
	m.Script("dpkg --no-triggers --purge bellglass").OK(t)
	wantNoTrace(t, m)
}

func wantManual(t *testing.T, m harness.Bed, version string) {
	t.Helper()
	assert.Contains(t, m.Script("man bellglass").OK(t), "bellglass-install(1)", version)
	assert.Contains(t, m.Script("man bellglass-install").OK(t), "--allow-mount DIR", "sudo bellglass install --dry-run")
	m.Script(`for page in /usr/share/man/man1/bellglass*; do man --warnings -l $page 2>&1 >/dev/null; done`).Prints(t, "")
	assert.Contains(t, read(t, m.Path("/usr/share/doc/bellglass/copyright")), "gvisor.dev/gvisor", "github.com/urfave/cli/v2")

	const complete = `source /usr/share/bash-completion/completions/bellglass
		COMP_WORDS=(bellglass "$0" "$@") COMP_CWORD=$(($# + 1)); _bellglass; echo "${COMPREPLY[@]}"`
	m.Script(complete, "unin").Prints(t, "uninstall")
	m.Script(complete, "install", "--dry-run", "--allow").Prints(t, "--allow-mount")
	m.Script(complete, "profile", "sho").Prints(t, "show")
}

func TestTarball(t *testing.T) {
	m := newMachine(t)
	tarball, version := built(t, ".tar.gz")
	m.Script(`mkdir download && tar -C download -xf "$0"`, tarball).OK(t)
	wantStatic(t, filepath.Join(m.Dir, "download"))
	m.Script("grep ExecStart download/*/share/doc/bellglass/bellglass-serve.service").OK(t)
	m.Script("download/*/bellglass install && rm -r download").OK(t)
	wantToWork(t, m, version)
	m.Script("bellglass uninstall").OK(t)
	wantNoTrace(t, m)
}

// wantStatic fails for a program that needs one of the machine's libraries.
func wantStatic(t *testing.T, dir string) {
	t.Helper()
	programs := 0
	assert.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if program, notELF := elf.Open(path); notELF == nil {
			programs++
			if libraries, _ := program.ImportedLibraries(); len(libraries) > 0 {
				t.Errorf("%s needs %q", path, libraries)
			}
			return program.Close()
		}
		return err
	}))
	if programs < 5 {
		t.Errorf("%s holds only %d programs", dir, programs)
	}
}

// The origin holds the files as they are now, committed or not. Under sudo the
// clone is the caller's, as it would be, and so builds from the caller's caches.
const clone = `
export GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@example.test}
git init --quiet --bare origin.git
origin() { git --git-dir="$PWD/origin.git" --work-tree="$0" "$@"; }
origin add --all && origin commit --quiet --message=snapshot && origin tag v0.0.7
git clone --quiet "file://$PWD/origin.git" clone
chown -R "$1" clone
`

func TestClone(t *testing.T) {
	m := newMachine(t)
	m.Script(clone, harness.Repo(""), cmp.Or(os.Getenv("SUDO_UID"), "0")).OK(t)
	build := m.Command("make", "-C", "clone", "install")
	build.Env, build.Timeout = append(os.Environ(), "MAKEFLAGS="), 15*time.Minute
	build.Run().OK(t)
	m.Script("rm -r clone").OK(t)
	wantToWork(t, m, "v0.0.7")
	m.Script("bellglass uninstall").OK(t)
	wantNoTrace(t, m)
}
