package mcp

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/sandbox"
)

// seconds is a length of time that a model gives.
type seconds float64

const (
	// defaultTimeout lets an answer come before the minute after which many clients give up.
	defaultTimeout seconds = 50
	maxTimeout     seconds = 3600
)

func (s seconds) duration() (time.Duration, error) {
	if s < 0 || s > maxTimeout {
		return 0, fault.Refusef("give seconds, and run what takes longer in the background", "%v is not a time from 0 to %v seconds", s, maxTimeout)
	}
	return max(time.Duration(float64(s)*float64(time.Second)), time.Millisecond), nil
}

var runCommandTool = &mcp.Tool{
	Name: "run_command",
	Description: "Run a shell command in the sandbox, and get both of its output streams. The folder and the exported variables are kept for the next command. " +
		"It has no input and no terminal. Long output loses its middle. Start a server, or anything slow, with background.",
}

type commandArguments struct {
	Command    string  `json:"command" jsonschema:"a line or a script for bash, or for sh if the image has no bash"`
	Timeout    seconds `json:"timeout,omitempty" jsonschema:"seconds after which it is killed with all that it started; 50 by default, and at most 3600"`
	Background bool    `json:"background,omitempty" jsonschema:"start it as a job with no timeout, and return at once; the tool job then reads or ends it"`
}

func runCommand(ctx context.Context, c *call, in commandArguments) (err error) {
	if strings.TrimSpace(in.Command) == "" {
		return fault.Refusef("give a line for the shell", "the command is empty")
	}
	cmd := sandbox.Command{Args: []string{in.Command}, Shell: true}
	if in.Background {
		job, err := c.client.StartJob(ctx, c.box.id, cmd)
		if err == nil {
			c.write("Started the job " + job + ". The tool job gives its output.")
		}
		return err
	}
	if cmd.Timeout, err = cmp.Or(in.Timeout, defaultTimeout).duration(); err != nil {
		return err
	}
	// As in a terminal, "server &" runs on.
	cmd.KeepBackground, cmd.MaxOutput = true, maxOutput
	result, err := c.client.Exec(ctx, c.box.id, cmd)
	c.write(result.Output)
	c.seenRunning = result.SandboxRunning
	if err == nil {
		c.noteResult(result)
	}
	return err
}

var jobTool = &mcp.Tool{
	Name:        "job",
	Description: "Get the end of a background job's output, and its exit status once it has ended. It can first wait for the job, or kill it.",
}

type jobArguments struct {
	Job  int     `json:"job" jsonschema:"the number that run_command gave"`
	Wait seconds `json:"wait,omitempty" jsonschema:"seconds to wait for its end"`
	Kill bool    `json:"kill,omitempty" jsonschema:"kill it with all that it started"`
}

func attendJob(ctx context.Context, c *call, in jobArguments) error {
	job := strconv.Itoa(in.Job)
	patience, err := in.Wait.duration()
	if err == nil && in.Wait > 0 {
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		err = c.client.ReadLog(waiting, c.box.id, job, true, func(sandbox.LogPiece) error { return nil })
		if errors.Is(err, context.DeadlineExceeded) {
			err = nil
		}
	}
	if err == nil && in.Kill {
		_, err = c.client.KillJob(ctx, c.box.id, job, syscall.SIGKILL)
	}
	if err != nil {
		return err
	}
	var last sandbox.LogPiece
	if err := c.client.ReadLog(ctx, c.box.id, job, false, func(piece sandbox.LogPiece) error { last = piece; return nil }); err != nil {
		return err
	}
	cut := max(0, len(last.Output)-maxOutput)
	if leftOut := last.LeftOut + int64(cut); leftOut > 0 {
		c.note("the first %d bytes are left out", leftOut)
	}
	if c.write(last.Output[cut:]); last.ExitCode == nil {
		c.note("the job is running")
	} else {
		c.note("the job ended with status %d", *last.ExitCode)
	}
	return nil
}
