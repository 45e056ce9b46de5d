// Package interpreter runs cells of Python in a sandbox, and keeps their variables
// from one to the next. It needs only the image's python3, 3.6 or later.
//
// An interpreter is a background job, so it outlives its callers and a suspend.
// Each cell is an exec of a small relay, which the audit log and a policy server
// see with the cell's code as its arguments.
package interpreter

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"syscall"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/sandbox"
)

//go:embed python/*.py
var sources embed.FS

// modules are in the order of their imports.
var modules = []string{"bellglass_forms", "bellglass_figures", "bellglass_cell", "bellglass_worker", "bellglass_caller", "bellglass_keeper"}

// loader runs the program in the environment. It first takes the working folder off
// the path, where a file of the user's could stand in for a module.
const loader = `import sys; sys.path[:] = filter(None, sys.path); import os; exec(os.environ.pop("BELLGLASS_PYTHON"))`

// socketPrefix holds the protocol's version, since a job can outlast an upgrade.
const socketPrefix = "bellglass-python-1/"

// jobMark is the job's first argument. Its socket and its folder follow.
const jobMark = "interpreter"

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// ErrNoPython is the error for an image that lacks python3.
var ErrNoPython = fault.Refusef("use an image that has it, such as python:3", "the image has no python3")

// Python names one interpreter in a sandbox from [sandbox.Client.Start], whether or not it runs.
type Python struct {
	Client  *sandbox.Client
	Sandbox string
	// Name tells a sandbox's interpreters apart: up to 64 letters, digits, - and _.
	Name string
	// Dir is the folder that it starts in. If empty, it is the sandbox's.
	Dir string
}

func (p Python) check() error {
	if !validName.MatchString(p.Name) {
		return fault.Refusef("use up to 64 letters, digits, - and _", "%s is not the name of an interpreter", fault.Quote(p.Name))
	}
	return nil
}

func source(name string) string {
	text, _ := sources.ReadFile("python/" + name + ".py") // it is embedded
	return string(text)
}

var errReady = errors.New("ready")

// Start returns once the interpreter takes cells. One that runs already stays as it is.
func (p Python) Start(ctx context.Context) error {
	if err := p.check(); err != nil {
		return err
	}
	var named [][2]string
	for _, name := range modules {
		named = append(named, [2]string{name, source(name)})
	}
	encoded, _ := json.Marshal(named) // strings cannot fail
	job, err := p.Client.StartJob(ctx, p.Sandbox, sandbox.Command{
		Args: []string{"python3", "-c", loader, jobMark, socketPrefix + p.Name, p.Dir}, Dir: p.Dir,
		Env: []string{"BELLGLASS_PYTHON=" + source("start"), "BELLGLASS_MODULES=" + string(encoded)},
	})
	if err != nil {
		if result, _ := p.Client.Exec(ctx, p.Sandbox, sandbox.Command{Args: []string{"python3", "-V"}, Timeout: startTimeout}); result.ExitCode == statusNotFound {
			return ErrNoPython
		}
		return err
	}
	return p.awaitReady(ctx, job)
}

func (p Python) awaitReady(ctx context.Context, job string) error {
	waiting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var log string
	err := p.Client.ReadLog(waiting, p.Sandbox, job, true, func(piece sandbox.LogPiece) error {
		if log = log[max(0, len(log)-1024):] + piece.Output; strings.Contains(log, "ready\n") {
			return errReady
		}
		return nil
	})
	switch {
	case errors.Is(err, errReady):
		return nil
	case err != nil && (ctx.Err() != nil || waiting.Err() == nil):
		return err
	}
	return fault.Failf("try python3 with a command", "cannot start the interpreter: %s", cmp.Or(lastLine(log), "it gave no word"))
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// Stop ends the interpreter, if it runs, with all that its cells have started.
func (p Python) Stop(ctx context.Context) error {
	jobs, err := p.Client.Jobs(ctx, p.Sandbox)
	for _, job := range jobs {
		if name, _ := describe(job); err == nil && name != "" && name == p.Name {
			_, err = p.Client.KillJob(ctx, p.Sandbox, job.ID, syscall.SIGKILL)
		}
	}
	return err
}

// List returns the interpreters that run in a sandbox, oldest first. The workload can forge them.
func List(ctx context.Context, client *sandbox.Client, id string) (all []Python, err error) {
	jobs, err := client.Jobs(ctx, id)
	for _, job := range jobs {
		if name, dir := describe(job); name != "" && job.Running {
			all = append(all, Python{Client: client, Sandbox: id, Name: name, Dir: dir})
		}
	}
	return all, err
}

// IsInterpreter reports whether a job is one.
func IsInterpreter(job sandbox.Job) bool {
	name, _ := describe(job)
	return name != ""
}

// describe returns no name for a job that is no interpreter.
func describe(job sandbox.Job) (name, dir string) {
	if len(job.Args) != 6 || job.Args[3] != jobMark {
		return "", ""
	}
	if name, found := strings.CutPrefix(job.Args[4], socketPrefix); found && validName.MatchString(name) {
		return name, job.Args[5]
	}
	return "", ""
}
