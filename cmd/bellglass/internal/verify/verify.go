// Package verify runs the probe in a real container, and checks the spec that
// the runtime was given for it.
package verify

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/probe"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/spec/invariants"
)

const timeout = 3 * time.Minute

// hostileEnv is that of an image which wants its system folders writable.
var hostileEnv = []string{"GOPATH=/:/etc:/usr:/usr/lib", "HOME=/bin"}

// Options say what to try. The zero value is bellglass, with the config's profile.
type Options struct {
	Runtime, Profile string
	// Egress tries the gateway even if the profile allows no host.
	Egress bool

	shim string
}

// Report is what was found.
type Report struct {
	probe.Report
	// NotChecked says why the gateway, which the profile uses, could not be tried.
	NotChecked string `json:"not_checked,omitempty"`
}

// Run tries every control.
func Run(ctx context.Context, client *sandbox.Client, d *daemon.Daemon, o Options) (report Report, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ours := o.Runtime == "" || o.Runtime == wire.Runtime
	if o.Egress && !ours {
		return report, fault.Refusef("leave out --egress or --runtime", "%s has no gateway", o.Runtime)
	}
	config, err := profiles.ConfigFor(d)
	if err != nil {
		return report, err
	}
	profile, err := config.Load(o.Profile)
	if err != nil {
		return report, err
	}
	options := sandbox.Options{Profile: o.Profile, Env: hostileEnv}
	if profiles.IsFile(o.Profile) {
		options.ProfileText = profile.TOML() // a pipe can be read only once
	}
	var reading probe.Finding
	var mounts []specs.Mount
	run := sandbox.Probe{Runtime: o.Runtime, Shim: o.shim, Inspect: func(bundle string, given *specs.Spec, err error) {
		reading = checkSpec(given, err, invariants.Context{Bundle: asNamedIn(given, bundle), Profile: profile, AllowedHooks: config.AllowedHooks})
		if err == nil {
			mounts = given.Mounts
		}
	}}
	if ours {
		run.Args = argsFor(profile)
	}
	report.Report, err = runProbe(ctx, client, options, run)
	if err != nil {
		return report, err
	}
	report.Controls = append(report.Controls, checkWritable(report.Writable, mounts), reading)

	if !o.Egress && (!ours || o.shim != "" || len(profile.Egress.Allow)+len(profile.Egress.MayRequest) == 0) {
		return report, nil
	}
	if obstacle := gatewayObstacle(d, config); obstacle != nil && o.Egress {
		return report, obstacle
	} else if obstacle != nil {
		report.NotChecked = obstacle.Error()
		return report, nil
	}
	findings, err := checkGateway(ctx, client)
	report.Controls = append(report.Controls, findings...)
	return report, err
}

// asNamedIn gives the bundle as the spec spells it. Docker's own containerd names it through /var/run.
func asNamedIn(given *specs.Spec, bundle string) string {
	for _, m := range cmp.Or(given, &specs.Spec{}).Mounts {
		if named, _, found := strings.Cut(m.Source, "/"+spec.WorkDir+"/files/"); found {
			if resolved, _ := filepath.EvalSymlinks(named); resolved == bundle {
				return named
			}
		}
	}
	return bundle
}

// argsFor tells the probe what a profile grants.
func argsFor(profile *profiles.Profile) (args []string) {
	if len(profile.Egress.Allow) > 0 {
		args = []string{"--gateway", spec.GatewayAddress}
	}
	if disk := profile.Scratch.Disk; disk > 0 {
		args = append(args, fmt.Sprintf("--disk=%d", disk))
	}
	return args
}

func runProbe(ctx context.Context, client *sandbox.Client, options sandbox.Options, run sandbox.Probe) (report probe.Report, err error) {
	run.Args = append([]string{"--json"}, run.Args...)
	result, err := client.RunProbe(ctx, options, run)
	if err != nil {
		return report, err
	}
	return readReport([]byte(result.Stdout), cmp.Or(result.Error, result.Stderr), fmt.Sprintf("ended with status %d and", result.ExitCode))
}

func readReport(stdout []byte, complaint, ending string) (report probe.Report, err error) {
	if json.Unmarshal(stdout, &report) != nil || report.Version != probe.FormatVersion || len(report.Controls) == 0 {
		complaint, _, _ = strings.Cut(complaint, "\n")
		return report, fault.Failf("the profile must let a Go program run", "the probe %s no report: %s", ending, safetext.Line(complaint))
	}
	return report, nil
}

// checkWritable holds what the probe could write to the mounts that the rules listed.
func checkWritable(found []string, mounts []specs.Mount) probe.Finding {
	finding := probe.Finding{Control: "listed-writable"}
	for _, dir := range found {
		if !slices.ContainsFunc(mounts, func(m specs.Mount) bool { return m.Destination == dir && slices.Contains(m.Options, "rw") }) {
			finding.Detail = dir + " is writable, and no rule made it so"
			return finding
		}
	}
	// Every sandbox can write to /tmp, so an empty list is no proof.
	finding.Held, finding.Detail = len(found) > 0, "only "+strings.Join(found, ", ")
	return finding
}

// checkSpec covers what cannot be seen from inside, such as the memory limit.
func checkSpec(given *specs.Spec, err error, context invariants.Context) probe.Finding {
	finding := probe.Finding{Control: "spec-invariants"}
	if err != nil {
		finding.Detail = fmt.Sprintf("could not be checked: %v", err)
		return finding
	}
	violations := invariants.Check(given, context)
	var broken []string
	for _, violation := range violations {
		broken = append(broken, violation.Invariant)
	}
	switch {
	case len(broken) == 1:
		finding.Detail = violations[0].String()
	case len(broken) > 1:
		finding.Detail = "breaks " + strings.Join(slices.Compact(broken), ", ")
	default:
		finding.Held, finding.Detail = true, "all hold, as runc reads the spec"
	}
	return finding
}
