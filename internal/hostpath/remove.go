package hostpath

import (
	"os"
	"path/filepath"
)

// RemoveAll also removes folders that their owner may not write, as in Go's module cache.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	openUp(root, ".")
	return os.RemoveAll(dir)
}

// openUp does what it can. The removal that follows reports what is left.
func openUp(root *os.Root, name string) {
	_ = root.Chmod(name, 0o700)
	dir, err := root.Open(name)
	if err != nil {
		return
	}
	entries, _ := dir.ReadDir(0)
	_ = dir.Close()
	for _, entry := range entries {
		if entry.IsDir() {
			openUp(root, filepath.Join(name, entry.Name()))
		}
	}
}
