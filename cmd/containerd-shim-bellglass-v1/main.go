// Command containerd-shim-bellglass-v1 is the containerd runtime
// io.containerd.bellglass.v1. containerd starts it; people never do.
package main

import (
	"runtime"

	"github.com/bellglass/bellglass/shim"
)

// The shim moves single threads into mount namespaces of their own. The main
// thread, which speaks for the process in /proc, must never be one of them.
func init() { runtime.LockOSThread() }

func main() { shim.Main() }
