package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

const conflictHelp = "After a conflict nothing is written, and the exit status is 1.\n\n"

func applyCommand() *cli.Command {
	return &cli.Command{
		Name:      "apply",
		Usage:     "write a review's changes to the workspace, all or nothing",
		ArgsUsage: "NAME [PATH]...",
		Description: "It holds back what git would run, setuid bits and links that leave the folder. It refuses a path that\n" +
			"the sandbox has changed since 'bellglass diff' showed it. After an apply that was killed, it finishes that.\n" +
			"A path that you have changed too is a conflict. " + conflictHelp +
			"Examples:\n" +
			"  bellglass apply task-1\n" +
			"  bellglass apply task-1 src README.md",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "expect", Usage: "refuse unless the changes have the `DIGEST` that 'diff --json' gave"},
			jsonFlag("print what was applied and held back in a JSON object"),
		},
		OnUsageError: jsonFlagError,
		Action: func(c *cli.Context) error {
			flags := flagReader{Context: c}
			if !c.Args().Present() {
				flags.fail("expected a sandbox")
			}
			options := sandbox.ApplyOptions{Paths: c.Args().Tail(), Expect: flags.text("expect")}
			return changeWorkspace(flags, "applied", func(client *sandbox.Client) (sandbox.Changes, error) {
				return client.Apply(c.Context, c.Args().First(), options)
			})
		},
	}
}

func undoCommand() *cli.Command {
	return &cli.Command{
		Name:      "undo",
		Usage:     "take the last apply back",
		ArgsUsage: "NAME",
		Description: "The changes can then be applied again. A path that you have changed since is a conflict.\n" + conflictHelp +
			"Example:\n" +
			"  bellglass undo task-1",
		Flags:        []cli.Flag{jsonFlag("print what was changed back in a JSON object")},
		OnUsageError: jsonFlagError,
		Action: func(c *cli.Context) error {
			flags := flagReader{Context: c}
			if c.NArg() != 1 {
				flags.fail("expected one sandbox")
			}
			return changeWorkspace(flags, "took back", func(client *sandbox.Client) (sandbox.Changes, error) {
				return client.Undo(c.Context, c.Args().First())
			})
		},
	}
}

// changeWorkspace reports on an apply or an undo.
func changeWorkspace(flags flagReader, verb string, do func(*sandbox.Client) (sandbox.Changes, error)) error {
	c, err := flags.Context, flags.err
	var changes sandbox.Changes
	if err == nil {
		err = withClient(c, func(client *sandbox.Client) (err error) {
			changes, err = do(client)
			return err
		})
	}
	isConflict := errors.Is(err, sandbox.ErrConflict)
	switch {
	case c.Bool("json") && err != nil && !isConflict:
		return printFailure(c, err)
	case c.Bool("json"):
		failed := printJSON(c, struct {
			sandbox.Changes
			failure
		}{changes, failureOf(c, err)})
		if isConflict {
			return cmp.Or(failed, error(errVerdict))
		}
		return failed
	}
	changes.GitFiles = 0 // the remark on them is for a patch
	printRemarks(c.App.ErrWriter, c.Args().First(), changes)
	if isConflict {
		return errors.Join(err, errVerdict)
	} else if err == nil {
		_, err = fmt.Fprintln(c.App.Writer, verb, countOf(changes))
	}
	return err
}

func discardCommand() *cli.Command {
	return failsAsJSON(&cli.Command{
		Name:      "discard",
		Usage:     "drop a review's changes",
		ArgsUsage: "NAME [PATH]...",
		Description: "With no PATH it drops the whole review, and removes the sandbox. Otherwise the sandbox goes on seeing\n" +
			"its own version of those paths, and diff and apply leave them out until it changes them again.\n\n" +
			"Examples:\n" +
			"  bellglass discard task-1\n" +
			"  bellglass discard task-1 node_modules",
		Flags: []cli.Flag{jsonFlag("print a JSON object that lists what was discarded")},
		Action: func(c *cli.Context) error {
			if !c.Args().Present() {
				return usageError(c, "expected a sandbox")
			}
			return withClient(c, func(client *sandbox.Client) error {
				paths := c.Args().Tail()
				if err := client.Discard(c.Context, c.Args().First(), paths...); err != nil || !c.Bool("json") {
					return err
				}
				if len(paths) == 0 {
					paths = []string{"."}
				}
				return printJSON(c, struct {
					Discarded []string `json:"discarded"`
				}{paths})
			})
		},
	})
}
