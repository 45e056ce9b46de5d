package install

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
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
	shim, err := filepath.EvalSymlinks(filepath.Join(dir, wire.ShimProgram))
	if err != nil {
		return nil, fault.Failf("name the folder that holds it with --from", "%s is not in %s", wire.ShimProgram, dir)
	}
	paths := map[string]string{}
	for _, name := range []string{wire.ShimProgram, cliName, probeName, initName, runscName} {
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
