// Package verify runs the probe in a real container, and checks the spec that
// the runtime was given for it.
package verify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bellglass/bellglass/internal/engine"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/probe"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/spec/invariants"
)

const timeout = 3 * time.Minute

// Options say what to try. The zero value is bellglass, with the config's profile.
type Options struct {
	Runtime, Profile string
	// Egress tries the gateway even if the profile allows no host.
	Egress bool
}

// Report is what was found.
type Report struct {
	probe.Report
	// NotChecked says why the gateway, which the profile uses, could not be tried.
	NotChecked string `json:"not_checked,omitempty"`
}

// Run tries every control.
func Run(ctx context.Context, client *engine.Client, o Options) (report Report, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ours := o.Runtime == "" || o.Runtime == wire.Runtime
	if o.Egress && !ours {
		return report, fault.Refusef("leave out --egress or --runtime", "%s has no gateway", o.Runtime)
	}
	settings, err := client.Render(engine.Settings{Profile: o.Profile, Program: engine.Probe})
	if err != nil {
		return report, err
	}
	config, err := client.Config()
	if err != nil {
		return report, err
	}
	profile, err := client.Resolve(settings)
	if err != nil {
		return report, err
	}
	request := engine.Request{Runtime: o.Runtime, Settings: settings}
	if ours && len(profile.Egress.Allow) > 0 {
		request.Args = []string{"--gateway", spec.GatewayAddress}
	}
	var reading probe.Finding
	report.Report, err = runProbe(ctx, client, request, func(box *engine.Container, pid uint32) {
		reading = checkSpec(box, pid, invariants.Context{Profile: profile, AllowedHooks: config.AllowedHooks})
	})
	if err != nil {
		return report, err
	}
	report.Controls = append(report.Controls, reading)

	if !o.Egress && (!ours || len(profile.Egress.Allow)+len(profile.Egress.MayRequest) == 0) {
		return report, nil
	}
	if obstacle := gatewayObstacle(client, config); obstacle != nil && o.Egress {
		return report, obstacle
	} else if obstacle != nil {
		report.NotChecked = obstacle.Error()
		return report, nil
	}
	findings, err := checkGateway(ctx, client)
	report.Controls = append(report.Controls, findings...)
	return report, err
}

// runProbe runs the probe with the request's arguments. created is called
// before anything runs.
func runProbe(ctx context.Context, client *engine.Client, request engine.Request, created func(*engine.Container, uint32)) (report probe.Report, err error) {
	request.Program, request.Args = engine.Probe, append([]string{engine.Probe.Inside(), "--json"}, request.Args...)
	box, err := client.Create(ctx, request)
	if err != nil {
		return report, err
	}
	var stdout, stderr bytes.Buffer
	end, err := box.Run(ctx, engine.Stdio{Stdout: &stdout, Stderr: &stderr}, func(pid uint32) { created(box, pid) })
	if err = cmp.Or(err, box.Remove(ctx)); err != nil {
		return report, err
	}
	if json.Unmarshal(stdout.Bytes(), &report) != nil || report.Version != probe.FormatVersion || len(report.Controls) == 0 {
		complaint, _, _ := strings.Cut(cmp.Or(end.Detail, stderr.String()), "\n")
		return report, fault.Failf("the profile must let a Go program run; see 'bellglass doctor' too",
			"the probe ended with status %d and no report: %s", end.Status, safetext.Line(complaint))
	}
	return report, nil
}

// checkSpec covers what cannot be seen from inside, such as the memory limit.
func checkSpec(box *engine.Container, pid uint32, context invariants.Context) probe.Finding {
	finding := probe.Finding{Control: "spec-invariants"}
	bundle, given, err := box.Bundle(pid)
	var violations []invariants.Violation
	if context.Bundle = bundle; err == nil {
		if len(context.Profile.Egress.Allow) > 0 {
			forgetGatewayLink(given)
		}
		violations, err = invariants.Check(given, context)
	}
	var broken []string
	for _, violation := range violations {
		broken = append(broken, violation.Invariant)
	}
	switch {
	case err != nil:
		finding.Detail = fmt.Sprintf("could not be checked: %v", err)
	case len(broken) == 1:
		finding.Detail = violations[0].String()
	case len(broken) > 1:
		finding.Detail = "breaks " + strings.Join(slices.Compact(broken), ", ")
	default:
		finding.Held, finding.Detail = true, "all hold, as runc reads the spec"
	}
	return finding
}
