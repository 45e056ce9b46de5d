package verify

import (
	"context"
	"fmt"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/dockerd"
	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

// Docker runs the probe as `docker run --runtime` would, with Docker's default
// network. d is Docker's containerd. o.Runtime is a name that Docker knows.
func Docker(ctx context.Context, d *daemon.Daemon, o Options) (report Report, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if o.Egress || profiles.IsFile(o.Profile) {
		return report, fault.Refusef("leave out --docker, or name an installed profile", "Docker can pass on neither --egress nor a profile's file")
	}
	client := dockerd.NewClient()
	if o.Runtime == "" || o.Runtime == wire.Runtime {
		o.Runtime = dockerd.RuntimeName
	}
	trial := dockerd.Trial{Runtime: o.Runtime, Args: []string{"--json"}, Env: hostileEnv}
	ours := trial.Runtime == dockerd.RuntimeName
	if info, err := client.Info(ctx); err != nil {
		return report, err
	} else if ours && !info.HasRuntime() {
		return report, fault.Failf("run 'sudo bellglass install --docker'", "Docker has no runtime %q", dockerd.RuntimeName)
	}
	config, err := profiles.ConfigFor(d)
	if err != nil {
		return report, err
	}
	profile, err := config.Load(o.Profile)
	if err != nil {
		return report, err
	}
	if o.Profile != "" {
		trial.Annotations = map[string]string{wire.AnnotationProfile: o.Profile}
	}
	if ours {
		trial.Args = append(trial.Args, argsFor(profile)...)
	}
	if trial.Program, err = d.FindProgram(wire.Probe); err != nil {
		return report, err
	}
	stdout, stderr, err := client.Run(ctx, trial)
	if err != nil {
		return report, fmt.Errorf("a container does not start under Docker: %w", err)
	}
	report.Report, err = readReport(stdout, string(stderr), "gave")
	return report, err
}
