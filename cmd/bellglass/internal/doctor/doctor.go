// Package doctor finds out what keeps a machine from running sandboxes.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox"
)

// Status is a check's verdict.
type Status string

// The verdicts.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	// Skipped means that the check needs something that has failed.
	Skipped Status = "skipped"
)

// Check is what was found about one part.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Failed reports whether the part keeps sandboxes from running.
func (c Check) Failed() bool { return c.Status == Failed }

// exam holds what earlier checks found out. A field is zero if its check failed.
type exam struct {
	address, namespace string
	daemon             *daemon.Daemon
	client             *sandbox.Client
	shim               string
	config             *profiles.Config
	checks             []Check
}

var checks = []struct {
	name string
	run  func(*exam, context.Context) Check
}{
	{"kernel", (*exam).checkKernel},
	{"containerd", (*exam).checkContainerd},
	{"shim", (*exam).checkShim},
	{"config", (*exam).checkConfig},
	{"runsc", (*exam).checkRunsc},
	{"cgroups", (*exam).checkCgroups},
	{"programs", (*exam).checkPrograms},
	{"sandbox", (*exam).checkSandbox},
}

// Run checks every part, for the containerd that daemon.Find finds.
func Run(ctx context.Context, address, namespace string) []Check {
	e := &exam{address: address, namespace: namespace}
	for _, check := range checks {
		result := check.run(e, ctx)
		result.Name = check.name
		e.checks = append(e.checks, result)
	}
	if hasDocker() {
		result := e.checkDocker(ctx)
		result.Name = "docker"
		e.checks = append(e.checks, result)
	}
	if e.client != nil {
		_ = e.client.Close()
	}
	return e.checks
}

func (e *exam) anyFailed() bool { return slices.ContainsFunc(e.checks, Check.Failed) }

func ok(format string, args ...any) Check {
	return Check{Status: OK, Detail: fmt.Sprintf(format, args...)}
}

func warning(fix, format string, args ...any) Check {
	return Check{Status: Warning, Detail: fmt.Sprintf(format, args...), Fix: fix}
}

func failed(fix, format string, args ...any) Check {
	return Check{Status: Failed, Detail: fmt.Sprintf(format, args...), Fix: fix}
}

func needs(part string) Check { return Check{Status: Skipped, Detail: "needs " + part} }

// failedWith takes the fix from an error's hint, if it has one that helps here.
func failedWith(err error, fix string) Check {
	flaw, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return failed(fix, "%v", err)
	}
	if flaw.Hint != "" && flaw.Hint != fault.AskDoctor {
		fix = flaw.Hint
	}
	return failed(fix, "%v", &fault.Error{File: flaw.File, Line: flaw.Line, Cause: flaw.Cause})
}
