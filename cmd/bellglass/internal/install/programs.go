package install

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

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
		if path := filepath.Join(dir, wire.ShimProgram); r.is(wire.ShimProgram, path) && !p.ownsLink(path) {
			file, err := filepath.EvalSymlinks(path)
			return placement{stable: path, file: file}, err
		}
	}
	id, err := r.id()
	if err != nil {
		return placement{}, err
	}
	dir := filepath.Join(p.libDir, id)
	shim := placement{stable: filepath.Join(p.binDir, wire.ShimProgram), file: filepath.Join(dir, wire.ShimProgram), releaseDir: dir}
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

func (p *plan) requireRunsc(r release, config *profiles.Config) error {
	if r[runscName] != nil || config.Runsc.Path != "" {
		return nil
	}
	for _, dir := range append([]string{p.binDir}, systemBinDirs...) {
		if exists(filepath.Join(dir, runscName)) {
			return nil
		}
	}
	return fault.Failf(fmt.Sprintf("put it beside %s or in %s, or set runsc.path in %s", wire.ShimProgram, p.binDir, p.configFile()), "gVisor's runsc was not found")
}

func (p *plan) copyPrograms(r release, names []string, dir string) error {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if err := p.mkdirAll(filepath.Dir(path)); err != nil {
			return err
		}
		if err := swapIn(path, func(temp string) error { return create(temp, r.reader(name), 0o755) }); err != nil {
			return err
		}
		p.undos = append(p.undos, func() error { return os.Remove(path) })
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
	for _, name := range []string{wire.ShimProgram, cliName} {
		path, target := filepath.Join(p.binDir, name), filepath.Join(shim.releaseDir, name)
		if current, _ := os.Readlink(path); r[name] == nil || current == target {
			continue
		}
		if _, err := os.Lstat(path); err == nil && !p.ownsLink(path) {
			if name == wire.ShimProgram {
				return fault.Failf("remove it, or choose another --prefix", "%s was not put there by bellglass install", path)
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
	for _, name := range []string{wire.ShimProgram, cliName} {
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
		case isRunning(filepath.Join(dir, wire.ShimProgram)):
			kept = true
			p.notef("%s stays while sandboxes run on it; the next install or uninstall removes it", dir)
		case p.DryRun:
			p.announce(step{summary: "remove " + dir})
		default:
			p.announce(step{summary: "remove " + dir})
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
