package doctor

import (
	"context"
	"os"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/dockerd"
	"github.com/bellglass/bellglass/cmd/bellglass/internal/verify"
)

func hasDocker() bool {
	_, err := os.Stat(dockerd.NewClient().Socket)
	return err == nil
}

// checkDocker fails only where Docker has the runtime: a machine may use bellglass without it.
func (e *exam) checkDocker(ctx context.Context) Check {
	asking, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	info, err := dockerd.NewClient().Info(asking)
	switch {
	case err != nil:
		unknown := failedWith(err, "see Docker's log")
		unknown.Status = Warning
		return unknown
	case !info.HasRuntime():
		return warning("run 'sudo bellglass install --docker'", "%s has no runtime %q", info.ServerVersion, dockerd.RuntimeName)
	case e.anyFailed():
		return needs("all of the above")
	}
	report, err := verify.Docker(ctx, e.daemon, verify.Options{})
	switch {
	case err != nil:
		return failedWith(err, "see Docker's log, as with 'journalctl -u docker'")
	case report.Broken() > 0:
		return failed("see 'bellglass verify --docker'", "a container starts, but %d controls are broken", report.Broken())
	}
	return ok("%s with %s; a container starts, and all %d controls hold", info.ServerVersion, info.Driver, len(report.Controls))
}
