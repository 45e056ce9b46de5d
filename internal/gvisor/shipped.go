package gvisor

import "debug/buildinfo"

// Shipped is the version of gVisor's module that bellglass builds and is tested
// with. Whoever changes it must compare shim/internal/runsc/direct*.go with what
// the new runsc does in a start and in an exec.
const Shipped = "v0.0.0-20261203234649-79e94b173005"

// IsShipped reports whether the program at path is runsc, built from that version.
func IsShipped(path string) bool {
	info, err := buildinfo.ReadFile(path)
	return err == nil && info.Path == "gvisor.dev/gvisor/runsc" && info.Main.Version == Shipped && info.Main.Replace == nil
}
