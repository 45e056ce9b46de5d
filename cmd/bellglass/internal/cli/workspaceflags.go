package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

func workspaceFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "same-path", Usage: "mount the workspace at its host path, and not at /workspace", DisableDefaultText: true},
		&cli.StringSliceFlag{Name: "hide", Usage: "show `PATH` of the workspace or a mount, such as .env, as empty", TakesFile: true, KeepSpace: true},
		&cli.BoolFlag{Name: "shared", Usage: "write folders beside other sandboxes with --shared; no file lock holds between them", DisableDefaultText: true},
		&cli.BoolFlag{Name: "writable-git", Usage: "let the sandbox change git's hooks and config, which run on the host", DisableDefaultText: true},
	}
}

func (f *flagReader) readWorkspace(options *sandbox.Options) {
	options.SamePath, options.Hide = f.Bool("same-path"), f.StringSlice("hide")
	options.Shared, options.WritableGit = f.Bool("shared"), f.Bool("writable-git")
}
