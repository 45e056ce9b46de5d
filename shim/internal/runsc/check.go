package runsc

import (
	"bytes"
	"context"
	"os/exec"

	"github.com/bellglass/bellglass/internal/gvisor"
)

// Check refuses a runsc that is too old to enforce every rule.
func (r *Runtime) Check(ctx context.Context) error {
	if gvisor.IsShipped(r.Path) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// With our flags, it would report those and not its own defaults.
	cmd := exec.CommandContext(ctx, r.Path, "features")
	cmd.Dir = "/"
	var features bytes.Buffer
	cmd.Stdout = &features
	err := run(cmd)
	return gvisor.Check(r.Path, features.Bytes(), err)
}
