package doctor

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/verify"
	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/gvisor"
	"github.com/bellglass/bellglass/internal/version"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox"
)

const answerTimeout = 30 * time.Second

// runscHelpers are the programs that runsc needs in gvisor-bin to start a sandbox.
var runscHelpers = []string{"gvisor_sentry", "gvisor-sentry-prewarmer"}

func output(ctx context.Context, program string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	return exec.CommandContext(ctx, program, args...).Output()
}

func (e *exam) checkContainerd(ctx context.Context) Check {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	d, err := daemon.Find(e.address)
	if err != nil {
		return failedWith(err, "start containerd")
	}
	client, err := sandbox.Connect(ctx, d.Address, e.namespace)
	if err != nil {
		return failedWith(err, "start containerd")
	}
	release, err := client.ContainerdVersion(ctx)
	if err != nil {
		_ = client.Close()
		return failed("restart containerd, or correct the address", "%s does not answer as containerd: %v", d.Address, err)
	}
	if e.daemon, e.client = d, client; olderThan(release, 1, 7) {
		return failed("upgrade containerd to 1.7 or later", "%s is too old", release)
	}
	if d.Rootless {
		release += ", rootless,"
	}
	return ok("%s at %s", release, d.Address)
}

func (e *exam) checkShim(ctx context.Context) Check {
	if e.client == nil {
		return needs("containerd")
	}
	fix := "run '" + e.daemon.InstallCommand() + "'"
	path, err := e.daemon.FindShim()
	if err != nil {
		return failedWith(err, fix)
	}
	e.shim = path
	report, err := output(ctx, path, "-v")
	if err != nil {
		return failed(fix, "%s does not run: %v", path, err)
	}
	if !strings.Contains(string(report), version.Version) {
		return warning(fix, "%s is of another release than this bellglass, %s", path, version.Version)
	}
	return ok("%s", path)
}

func (e *exam) checkConfig(context.Context) Check {
	if e.client == nil {
		return needs("containerd")
	}
	const fix = "see 'bellglass profile check'"
	config, err := profiles.ConfigFor(e.daemon)
	if err != nil {
		return failedWith(err, fix)
	}
	e.config = config
	if err := config.Check(); err != nil {
		return failedWith(err, fix)
	}
	profile, _ := config.Choices("")
	return ok("%s; the default profile is %q", cmp.Or(config.Path, "no file"), profile)
}

func (e *exam) checkRunsc(ctx context.Context) Check {
	if e.shim == "" || e.config == nil {
		return needs("the shim and its config")
	}
	const fix = "put gVisor " + gvisor.Needed + " or later, with its gvisor-bin folder, beside the shim, or set runsc.path in the config"
	path, found := e.findRunsc()
	if !found {
		return failed(fix, "%s was not found", cmp.Or(e.config.Runsc.Path, "runsc"))
	}
	features, err := output(ctx, path, "features")
	if err := gvisor.Check(path, features, err); err != nil {
		return failed(fix, "%s", fault.Of(err).Cause)
	}
	for _, name := range runscHelpers {
		helper := filepath.Join(filepath.Dir(path), "gvisor-bin", name)
		if _, err := exec.LookPath(helper); err != nil {
			return failed("copy the gvisor-bin folder of the same gVisor release beside runsc", "its helper %s is missing", helper)
		}
	}
	return ok("%s, on the %s platform", path, e.config.Runsc.Platform)
}

// findRunsc searches as the shim does, with containerd's PATH and not ours.
func (e *exam) findRunsc() (string, bool) {
	candidates := []string{e.config.Runsc.Path}
	if e.config.Runsc.Path == "" {
		candidates = nil
		for _, folder := range append([]string{filepath.Dir(e.shim)}, e.daemon.SearchPath()...) {
			candidates = append(candidates, filepath.Join(folder, "runsc"))
		}
	}
	for _, candidate := range candidates {
		if path, err := gvisor.Find(candidate, ""); err == nil && filepath.IsAbs(candidate) {
			return path, true
		}
	}
	return "", false
}

func (e *exam) checkPrograms(context.Context) Check {
	if e.client == nil {
		return needs("containerd")
	}
	for _, program := range []wire.Program{wire.Probe, wire.Init} {
		if _, err := e.daemon.FindProgram(program); err != nil {
			return failedWith(err, "")
		}
	}
	return ok("%s and %s are in place", wire.Probe, wire.Init)
}

func (e *exam) checkSandbox(ctx context.Context) Check {
	if e.anyFailed() {
		return needs("all of the above")
	}
	report, err := verify.Run(ctx, e.client, e.daemon, verify.Options{})
	switch {
	case err != nil:
		return failedWith(err, "see containerd's log, as with 'journalctl -u containerd'")
	case report.Broken() > 0:
		return failed("see 'bellglass verify'", "one starts, but %d controls are broken", report.Broken())
	}
	return ok("one starts, and all %d controls hold", len(report.Controls))
}
