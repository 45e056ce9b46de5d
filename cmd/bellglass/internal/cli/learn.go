package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/diagnose"
	"github.com/bellglass/bellglass/cmd/bellglass/internal/learn"
	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox"
)

const maxLearnInput = 16 * units.MiB

func learnCommand() *cli.Command {
	return &cli.Command{
		Name:      "learn",
		Usage:     "run a command in a sandbox, and write a profile that allows what it needed",
		ArgsUsage: "IMAGE [COMMAND [ARG]...]",
		Description: "The command runs under --profile, and nothing beyond that is learned. It then runs again\n" +
			"under what was learned, so it must be safe to repeat. If it fails, nothing is written and\n" +
			"the exit status is 1. Learn into the same FILE again to add another run.\n\n" +
			"Example:\n" +
			"  bellglass learn -o tests.toml --workspace . python:3 python3 -m unittest\n" +
			"  bellglass run --profile tests.toml --workspace . python:3 python3 -m unittest",
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write the profile to `FILE`, or add to it", TakesFile: true},
			&cli.BoolFlag{Name: "exact", Usage: "allow only the calls that were made, and no related ones", DisableDefaultText: true},
			&cli.BoolFlag{Name: "interactive", Aliases: []string{"i"}, Usage: "give standard input to each run", DisableDefaultText: true},
			jsonFlag("print what was learned as JSON, and the command's output on standard error"),
			workdirFlag(), entrypointFlag(),
		}, optionFlags()),
		OnUsageError: jsonFlagError,
		Action: func(c *cli.Context) error {
			err := learnAsAsked(c)
			unproved := errors.Is(err, learn.ErrUnproved)
			switch {
			case unproved && c.Bool("json"):
				return cmp.Or(printJSON(c, failure{Error: safetext.Line(err.Error())}), error(errVerdict))
			case unproved:
				return errors.Join(err, errVerdict)
			case err != nil && c.Bool("json"):
				return printFailure(c, err)
			}
			return err
		},
	}
}

func learnAsAsked(c *cli.Context) error {
	job, err := readJob(c)
	if err != nil {
		return err
	}
	return withClient(c, func(client *sandbox.Client) error {
		job.Client = client
		lesson, err := learn.Run(c.Context, job)
		if err != nil {
			return err
		}
		return printLesson(c, job.Path, lesson)
	})
}

func readJob(c *cli.Context) (learn.Job, error) {
	flags := flagReader{Context: c}
	job := learn.Job{Options: flags.options(), Command: flags.command(), Path: c.String("output"), Exact: c.Bool("exact")}
	if job.Options.Progress = progressBar(c); !profiles.IsFile(job.Path) {
		flags.fail("expected -o and a file, such as job.toml")
	}
	if flags.err != nil {
		return job, flags.err
	}
	if c.Bool("json") {
		job.Command.Stdout = guardTerminal(c.App.ErrWriter)
		job.Command.Stderr = job.Command.Stdout
	}
	d, err := daemon.Find(c.String("address"))
	if err != nil {
		return job, err
	}
	if job.Config, err = profiles.ConfigFor(d); err != nil {
		return job, err
	}
	if job.AuditDir, err = job.Config.AuditFolder(d); err != nil || job.Command.Stdin == nil {
		return job, err
	}
	job.Input, err = io.ReadAll(io.LimitReader(job.Command.Stdin, int64(maxLearnInput)+1))
	if len(job.Input) > int(maxLearnInput) {
		err = fault.Refusef("pass it as a file, with --mount", "the input is larger than %s", maxLearnInput)
	}
	return job, err
}

func printLesson(c *cli.Context, path string, lesson learn.Lesson) error {
	if c.Bool("json") {
		list := func(names []string) []string { return append([]string{}, names...) }
		return printJSON(c, struct {
			Version int      `json:"version"`
			File    string   `json:"file"`
			Used    int      `json:"syscalls_used"`
			Allowed int      `json:"syscalls_allowed"`
			Hosts   []string `json:"hosts"`
			Denied  []string `json:"denied"`
			Blocked []string `json:"blocked"`
		}{1, path, lesson.Used, lesson.Allowed, list(lesson.Hosts), list(lesson.Denied), list(lesson.Blocked)})
	}
	lines := []string{
		fmt.Sprintf("Wrote %s. The command made %d kinds of syscall, and succeeds under the profile.", path, lesson.Used),
		fmt.Sprintf("It allows %d syscalls; %s allows %d.", lesson.Allowed, profiles.Default, lesson.Default),
	}
	if len(lesson.Hosts) > 0 {
		lines = append(lines, "Hosts: "+strings.Join(lesson.Hosts, ", "))
	}
	for _, name := range lesson.Denied {
		lines = append(lines, fmt.Sprintf("Not learned, as it was denied: %s (hint: %s)", name, diagnose.SyscallRemedy(name)))
	}
	if len(lesson.Blocked) > 0 {
		lines = append(lines, "Not learned, as they were blocked: "+strings.Join(lesson.Blocked, ", "))
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(c.App.Writer, safetext.Line(line)); err != nil {
			return err
		}
	}
	return nil
}
