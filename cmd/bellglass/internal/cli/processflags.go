package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

func processesFlag() cli.Flag {
	return &cli.BoolFlag{
		Name: "processes", DisableDefaultText: true,
		Usage: "also keep the background processes, for this build of gVisor; copies share their user-space random state, OpenSSL's included",
	}
}

func snapshotOptions(c *cli.Context) sandbox.SnapshotOptions {
	return sandbox.SnapshotOptions{Processes: c.Bool("processes")}
}

func filesOnlyFlag() cli.Flag {
	return &cli.BoolFlag{Name: "files-only", Usage: "with --from, leave out the snapshot's processes, as after an upgrade of gVisor", DisableDefaultText: true}
}

// noteFilesOnly says what --files-only has left out.
func noteFilesOnly(c *cli.Context) {
	if c.Bool("files-only") && !c.Bool("json") {
		// A note that is lost changes no result.
		_, _ = fmt.Fprintln(c.App.ErrWriter, "bellglass: --files-only leaves out the processes, the jobs with their logs, and the shell's folder and variables")
	}
}
