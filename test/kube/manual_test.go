//go:build e2e

package kube

import (
	"os"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestManualsOrchestrator(t *testing.T) {
	c, n := shared(t, enforced)
	page, err := os.ReadFile(harness.Repo("docs/kubernetes.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, program, _ := strings.Cut(string(page), "```python\n")
	program, _, _ = strings.Cut(program, "```")
	program = strings.NewReplacer(`"agents"`, `"`+n.Name+`"`, "python:3", "busybox:1").Replace(program)
	assert.Contains(t, c.Run("python3", "-c", program).OK(t), "42 3")
}
