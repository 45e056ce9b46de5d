package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/sandbox"
)

// failure is what --json prints for an error. Its keys are those of a sandbox.Result.
type failure struct {
	Reason sandbox.Reason `json:"reason,omitempty"`
	Error  string         `json:"error,omitempty"`
}

func failureOf(c *cli.Context, err error) failure {
	switch _, interrupted := interruptStatus(c.Context); {
	case err == nil:
		return failure{}
	case interrupted:
		return failure{sandbox.Cancelled, "interrupted"}
	}
	reason, sentences := sandbox.Refused, ""
	for i, each := range splitJoined(err) {
		if !errors.Is(each, sandbox.ErrRefused) {
			reason = sandbox.SandboxFailed
		}
		if i > 0 {
			sentences += "; "
		}
		sentences += safetext.Line(each.Error())
	}
	return failure{reason, sentences}
}

// failsAsJSON makes a command that is given --json print a failure as JSON too.
func failsAsJSON(command *cli.Command) *cli.Command {
	action := command.Action
	command.OnUsageError = jsonFlagError
	command.Action = func(c *cli.Context) error {
		err := action(c)
		if err != nil && c.Bool("json") {
			return printFailure(c, err)
		}
		return err
	}
	return command
}

func printFailure(c *cli.Context, err error) error {
	return cmp.Or(printJSON(c, failureOf(c, err)), silently(err))
}

// silently keeps only the exit status of an error that has been told.
func silently(err error) error {
	if err == nil {
		return nil
	}
	return cli.Exit("", statusFailure)
}

// jsonFlagError keeps the promise of --json when the flags cannot be read.
func jsonFlagError(c *cli.Context, err error, _ bool) error {
	if err = flagError(c, err, false); askedForJSON(c) {
		return printFailure(c, err)
	}
	return err
}

// askedForJSON looks among the words of a command whose flags could not be read.
func askedForJSON(c *cli.Context) bool {
	return slices.Contains(c.Lineage()[1].Args().Slice(), "--json")
}
