package harness

import (
	"os"
	"path/filepath"
	"sync"
)

// The runtimes, as containerd names them.
const (
	Bellglass = "io.containerd.bellglass.v1"
	Runc      = "io.containerd.runc.v2"
	// GVisorShim needs `tools/provide gvisor-shim`.
	GVisorShim = "io.containerd.runsc.v1"
)

// checkout is the nearest folder, from the working directory up, that holds
// this package's source.
var checkout = sync.OnceValue(func() string {
	start, _ := os.Getwd()
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "test", "harness", "paths.go")); err == nil {
			return dir
		}
	}
	return start
})

// Repo returns the absolute path of a file in the checkout.
func Repo(path string) string { return filepath.Join(checkout(), path) }

// Tool returns the absolute path of a file in .tools, such as "bin/runsc".
func Tool(path string) string { return filepath.Join(checkout(), ".tools", path) }
