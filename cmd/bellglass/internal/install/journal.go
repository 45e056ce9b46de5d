package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// A journal changes files and remembers how to change them back.
type journal struct {
	undos    []func() error
	madeDirs []string
}

func (j *journal) undo() error {
	var errs []error
	for _, undo := range slices.Backward(j.undos) {
		errs = append(errs, undo())
	}
	return errors.Join(errs...)
}

func (j *journal) mkdirAll(dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := j.mkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	j.madeDirs = append(j.madeDirs, dir)
	j.undos = append(j.undos, func() error { return os.Remove(dir) })
	return os.Chmod(dir, 0o755) // whatever the umask
}

func (j *journal) replace(path string, after *file) error {
	before, err := readFile(path)
	if err != nil || before.equal(after) {
		return err
	}
	if err := j.mkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	if err := put(path, after); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	j.undos = append(j.undos, func() error { return put(path, before) })
	return nil
}
