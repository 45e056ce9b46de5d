//go:build e2e

package agents

import (
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/harness"
)

func runMCPScript(t *testing.T, script string, images ...string) {
	t.Parallel()
	cmd := node(script, images...)
	var output harness.Buffer
	cmd.Stdout, cmd.Stderr, cmd.Timeout = &output, &output, 10*time.Minute
	cmd.Env = append(cmd.Env, "NODE_OPTIONS=--test-reporter=spec", "TMPDIR="+bed.Dir)
	result := cmd.Run()
	t.Log(output.String())
	result.OK(t)
	// The client kills a server that is slow to end, whose rest the next run removes.
	bed.Run("bellglass", "run", harness.BusyboxImage, "true").OK(t)
}

func TestMCPTools(t *testing.T)  { runMCPScript(t, "mcp-tools.mjs", harness.BusyboxImage) }
func TestMCPLife(t *testing.T)   { runMCPScript(t, "mcp-life.mjs", harness.BusyboxImage) }
func TestMCPPython(t *testing.T) { runMCPScript(t, "mcp-python.mjs", plotImage) }
