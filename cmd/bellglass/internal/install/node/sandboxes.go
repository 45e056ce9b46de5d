package node

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
)

// podNamespace is containerd's namespace for Kubernetes.
const podNamespace = "k8s.io"

// AwaitNoPods returns once no pod runs under bellglass on the node, and says
// on out how many it waits for. It must see the node's processes.
func AwaitNoPods(ctx context.Context, out io.Writer) error {
	for told := 0; ; {
		pods, err := countPods("/proc")
		if err != nil || pods == 0 {
			return err
		}
		if pods != told {
			_, _ = fmt.Fprintf(out, "Waiting for the sandboxed pods on this node to end or be deleted: %d left.\n", pods)
			told = pods
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("stopped with %d sandboxed pods still running", pods)
		case <-time.After(2 * time.Second):
		}
	}
}

// countPods counts shims, of which each pod has one.
func countPods(proc string) (pods int, err error) {
	entries, err := os.ReadDir(proc)
	for _, entry := range entries {
		// Not every entry is a process, and a process may have ended.
		cmdline, _ := os.ReadFile(filepath.Join(proc, entry.Name(), "cmdline"))
		args := strings.Split(string(cmdline), "\x00")
		if filepath.Base(args[0]) == wire.ShimProgram && slices.Contains(args, podNamespace) {
			pods++
		}
	}
	return pods, err
}
