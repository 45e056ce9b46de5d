package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

func onIdleFlag() cli.Flag {
	return &cli.StringFlag{Name: "on-idle", Usage: "at the idle timeout, `ACTION` the sandbox: end, or suspend", DefaultText: "end, or what a copy's original does"}
}

func suspendCommand() *cli.Command {
	return failsAsJSON(&cli.Command{
		Name:      "suspend",
		Usage:     "free a sandbox's memory, and keep its files and processes on disk",
		ArgsUsage: "ID",
		Description: "The next call that runs something in it resumes it, also after a reboot.\n" +
			"Its published ports are closed until then.\n\n" +
			"Example:\n" +
			"  bellglass suspend task-1",
		Flags:  []cli.Flag{jsonFlag("print the ID and the state in a JSON object")},
		Action: func(c *cli.Context) error { return changeState(c, (*sandbox.Client).Suspend, sandbox.StateSuspended) },
	})
}

func resumeCommand() *cli.Command {
	return failsAsJSON(&cli.Command{
		Name:      "resume",
		Usage:     "let a suspended sandbox run on, without running a command",
		ArgsUsage: "ID",
		Description: "Examples:\n" +
			"  bellglass resume web\n" +
			"  bellglass resume --files-only task-1",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "files-only", Usage: "give up its processes, as after an upgrade of gVisor, and keep its files", DisableDefaultText: true},
			jsonFlag("print the ID and the state in a JSON object"),
		},
		Action: func(c *cli.Context) error {
			if !c.Bool("files-only") {
				return changeState(c, (*sandbox.Client).Resume, sandbox.StateRunning)
			}
			err := changeState(c, (*sandbox.Client).ResumeFiles, sandbox.StateRunning)
			if err == nil {
				noteFilesOnly(c)
			}
			return err
		},
	})
}

func changeState(c *cli.Context, change func(*sandbox.Client, context.Context, string) error, state sandbox.State) error {
	if c.NArg() != 1 {
		return usageError(c, "expected one sandbox")
	}
	return withClient(c, func(client *sandbox.Client) error {
		if err := change(client, c.Context, c.Args().First()); err != nil || !c.Bool("json") {
			return err
		}
		return printJSON(c, struct {
			ID    string        `json:"id"`
			State sandbox.State `json:"state"`
		}{c.Args().First(), state})
	})
}
