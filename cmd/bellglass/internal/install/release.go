package install

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/profiles"
)

const (
	cliName   = "bellglass"
	probeName = "bellglass-probe"
	initName  = "bellglass-init"
	runscName = "runsc"
	helperDir = "gvisor-bin"
)

// A release is the set of programs to install, open, by relative name.
type release map[string]*os.File

// openRelease opens the programs in dir. Where the shim is a link, as in a
// package's bin folder, those beside its target come first.
func openRelease(dir string) (release, error) {
	shim, err := filepath.EvalSymlinks(filepath.Join(dir, shimName))
	if err != nil {
		return nil, fmt.Errorf("%s is not in %s: name the folder that holds it with --from", shimName, dir)
	}
	paths := map[string]string{}
	for _, name := range []string{shimName, cliName, probeName, initName, runscName} {
		for _, folder := range []string{dir, filepath.Dir(shim)} {
			if path, err := filepath.EvalSymlinks(filepath.Join(folder, name)); err == nil {
				paths[name] = path
			}
		}
	}
	if runsc, ok := paths[runscName]; ok {
		helpers := filepath.Join(filepath.Dir(runsc), helperDir)
		entries, err := os.ReadDir(helpers)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			paths[filepath.Join(helperDir, entry.Name())] = filepath.Join(helpers, entry.Name())
		}
	}
	r := release{}
	for name, path := range paths {
		if r[name], err = os.Open(path); err != nil {
			r.close()
			return nil, err
		}
	}
	return r, nil
}

func (r release) close() {
	for _, f := range r {
		_ = f.Close()
	}
}

func (r release) reader(name string) io.Reader { return io.NewSectionReader(r[name], 0, 1<<62) }

// id names the release by its content.
func (r release) id() (string, error) {
	all := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(r)) {
		one := sha256.New()
		if _, err := io.Copy(one, r.reader(name)); err != nil {
			return "", err
		}
		_, _ = fmt.Fprintf(all, "%x %s\n", one.Sum(nil), name)
	}
	return fmt.Sprintf("%x", all.Sum(nil)[:6]), nil
}

// is reports whether path leads to the very file that the release holds.
func (r release) is(name, path string) bool {
	ours, err := r[name].Stat()
	theirs, err2 := os.Stat(path)
	return err == nil && err2 == nil && os.SameFile(ours, theirs)
}

// placement is where the shim ends up.
type placement struct {
	stable     string // the same from one release to the next
	file       string // this release's
	releaseDir string // empty when a package has placed the shim
}

// planRelease gives each release a folder of its own. A shim runs the runsc
// beside it, so a sandbox is served by one version from start to end, however
// many upgrades happen meanwhile.
func (p *plan) planRelease(r release, config *profiles.Config) (placement, error) {
	if err := p.requireRunsc(r, config); err != nil {
		return placement{}, err
	}
	for _, dir := range append([]string{p.binDir}, systemBinDirs...) {
		if path := filepath.Join(dir, shimName); r.is(shimName, path) && !p.ownsLink(path) {
			return placement{stable: path, file: path}, nil
		}
	}
	id, err := r.id()
	if err != nil {
		return placement{}, err
	}
	dir := filepath.Join(p.libDir, id)
	shim := placement{stable: filepath.Join(p.binDir, shimName), file: filepath.Join(dir, shimName), releaseDir: dir}
	if !p.daemon.Searches(p.binDir) {
		edit := "systemctl edit containerd"
		if p.rootless {
			edit = "systemctl --user edit containerd"
		}
		p.notef("containerd cannot find the shim until %s is on its PATH: add it with `%s` and restart containerd, or choose another --prefix", p.binDir, edit)
	}
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(name string) bool { return exists(filepath.Join(dir, name)) })
	if len(missing) > 0 {
		p.steps = append(p.steps, step{
			summary: "copy the programs to " + dir,
			do:      func(context.Context) error { return p.copyPrograms(r, missing, dir) },
		})
	}
	return shim, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (p *plan) requireRunsc(r release, config *profiles.Config) error {
	if r[runscName] != nil || config.Runsc.Path != "" {
		return nil
	}
	for _, dir := range append([]string{p.binDir}, systemBinDirs...) {
		if exists(filepath.Join(dir, runscName)) {
			return nil
		}
	}
	return fmt.Errorf("gVisor's runsc was not found: put it beside %s or in %s, or set runsc.path in %s", shimName, p.binDir, p.configFile())
}

func (p *plan) copyPrograms(r release, names []string, dir string) error {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if err := p.mkdirAll(filepath.Dir(path)); err != nil {
			return err
		}
		temp := path + ".new"
		_ = os.Remove(temp) // left by a crash
		p.undos = append(p.undos, func() error { return errors.Join(os.RemoveAll(temp), os.RemoveAll(path)) })
		if err := create(temp, r.reader(name), 0o755); err != nil {
			return err
		}
		if err := renameDurably(temp, path); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) ownsLink(path string) bool {
	target, _ := os.Readlink(path)
	return strings.HasPrefix(target, p.libDir+"/")
}

// planLinks switches new sandboxes over to the release.
func (p *plan) planLinks(r release, shim placement) error {
	if shim.releaseDir == "" {
		// An earlier release of ours would hide the package's on PATH.
		p.planUnlink()
		return nil
	}
	for _, name := range []string{shimName, cliName} {
		path, target := filepath.Join(p.binDir, name), filepath.Join(shim.releaseDir, name)
		if current, _ := os.Readlink(path); r[name] == nil || current == target {
			continue
		}
		if _, err := os.Lstat(path); err == nil && !p.ownsLink(path) {
			if name == shimName {
				return fmt.Errorf("%s was not put there by bellglass install: remove it, or choose another --prefix", path)
			}
			p.notef("%s was not put there by bellglass install, and is left as it is", path)
			continue
		}
		p.steps = append(p.steps, step{
			summary: "link " + path,
			do:      func(context.Context) error { return p.replace(path, &file{link: target}) },
		})
	}
	return nil
}

func (p *plan) planUnlink() {
	for _, name := range []string{shimName, cliName} {
		if path := filepath.Join(p.binDir, name); p.ownsLink(path) {
			p.steps = append(p.steps, step{
				summary: "remove " + path,
				do:      func(context.Context) error { return p.replace(path, nil) },
			})
		}
	}
}

// pruneReleases removes every release but current and those that a sandbox
// still runs on, and reports whether it had to keep any such.
func (p *plan) pruneReleases(current string) (kept bool) {
	entries, _ := os.ReadDir(p.libDir)
	for _, entry := range entries {
		dir := filepath.Join(p.libDir, entry.Name())
		switch {
		case dir == current:
		case isRunning(filepath.Join(dir, shimName)):
			kept = true
			p.notef("%s stays while sandboxes run on it; the next install or uninstall removes it", dir)
		case p.DryRun:
			p.say("would remove " + dir)
		default:
			p.say("remove " + dir)
			if err := os.RemoveAll(dir); err != nil {
				kept = true
				p.notef("%v", err)
			}
		}
	}
	return kept
}

func isRunning(program string) bool {
	info, err := os.Stat(program)
	if err != nil {
		return false
	}
	running, _ := filepath.Glob("/proc/[0-9]*/exe")
	return slices.ContainsFunc(running, func(exe string) bool {
		other, err := os.Stat(exe)
		return err == nil && os.SameFile(info, other)
	})
}
