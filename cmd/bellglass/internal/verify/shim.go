package verify

import (
	"context"
	"errors"
	"fmt"

	"github.com/containerd/containerd/v2/pkg/namespaces"

	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/sandbox"
)

// Shim tries a shim that is not yet installed, with the probe beside it. It
// needs no image and no handler, so a machine that cannot run sandboxes is found
// out before its containerd is reconfigured.
func Shim(ctx context.Context, d *daemon.Daemon, path string) error {
	client, err := sandbox.Connect(ctx, d.Address, namespaces.Default)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	report, err := Run(ctx, client, d, Options{shim: path})
	if err != nil {
		return fmt.Errorf("a sandbox does not start on this machine: %w", err)
	}
	var broken []error
	for _, finding := range report.Controls {
		if !finding.Held {
			broken = append(broken, fmt.Errorf("%s is %s in a sandbox: %s", finding.Control, finding.Verdict(), finding.Detail))
		}
	}
	return errors.Join(broken...)
}
