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
	"github.com/bellglass/bellglass/internal/invariants"
	"github.com/bellglass/bellglass/internal/probe"
	"github.com/bellglass/bellglass/internal/safetext"
)

const timeout = 3 * time.Minute

// Run tries every control under a runtime and a profile. Either may be empty.
func Run(ctx context.Context, client *engine.Client, runtime, profileName string) (report probe.Report, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	settings, err := client.Render(engine.Settings{Profile: profileName, Program: engine.Probe})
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

	box, err := client.Create(ctx, engine.Request{
		Runtime: runtime, Settings: settings, Program: engine.Probe, Args: []string{engine.Probe.Inside(), "--json"},
	})
	if err != nil {
		return report, err
	}
	var stdout, stderr bytes.Buffer
	var reading probe.Finding
	end, err := box.Run(ctx, engine.Stdio{Stdout: &stdout, Stderr: &stderr}, func(pid uint32) {
		reading = checkSpec(box, pid, invariants.Context{Profile: profile, AllowedHooks: config.AllowedHooks})
	})
	if err = cmp.Or(err, box.Remove(ctx)); err != nil {
		return report, err
	}
	if json.Unmarshal(stdout.Bytes(), &report) != nil || report.Version != probe.FormatVersion || len(report.Controls) == 0 {
		complaint, _, _ := strings.Cut(cmp.Or(end.Detail, stderr.String()), "\n")
		return report, engine.Failf("the profile must let a Go program run; see 'bellglass doctor' too",
			"the probe ended with status %d and no report: %s", end.Status, safetext.Line(complaint))
	}
	report.Controls = append(report.Controls, reading)
	return report, nil
}

// checkSpec covers what cannot be seen from inside, such as the memory limit.
func checkSpec(box *engine.Container, pid uint32, context invariants.Context) probe.Finding {
	finding := probe.Finding{Control: "spec-invariants"}
	bundle, spec, err := box.Bundle(pid)
	var violations []invariants.Violation
	if context.Bundle = bundle; err == nil {
		violations, err = invariants.Check(spec, context)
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
