package cli

import (
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/sandbox"
)

const maxOutputCeiling = 256 * units.MiB

func envFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "env", Aliases: []string{"e"}, Usage: "set `NAME=VALUE`, or with NAME alone pass yours on", KeepSpace: true}
}

func workdirFlag() cli.Flag {
	return &cli.StringFlag{Name: "workdir", Aliases: []string{"w"}, Usage: "start in `DIR`, inside the sandbox"}
}

func entrypointFlag() cli.Flag {
	return &cli.BoolFlag{Name: "entrypoint", Usage: "keep the image's entrypoint before COMMAND", DisableDefaultText: true}
}

// optionFlags describe a sandbox.
func optionFlags() []cli.Flag {
	const profiles = "the profile's"
	return slices.Concat([]cli.Flag{
		&cli.StringFlag{Name: "profile", Usage: "use `PROFILE`, a name or a file", DefaultText: "the config's", TakesFile: true},
		&cli.StringFlag{Name: "timeout", Usage: "end the sandbox after `TIME`, such as 30s or 5m", DefaultText: profiles},
		&cli.StringFlag{Name: "memory", Aliases: []string{"m"}, Usage: "limit memory to `SIZE`, such as 512m", DefaultText: profiles},
		&cli.StringFlag{Name: "cpus", Usage: "limit CPU time to `N` cores, such as 0.5", DefaultText: profiles},
		&cli.StringFlag{Name: "workspace", Usage: "mount `DIR`, writable, as the working folder /workspace", TakesFile: true},
		&cli.StringSliceFlag{Name: "mount", Usage: "mount `SOURCE[:TARGET][:rw]`, read-only unless rw", TakesFile: true, KeepSpace: true},
		&cli.StringSliceFlag{Name: "volume", Usage: "mount `NAME:TARGET[:ro]`, a folder that outlives the sandbox", KeepSpace: true},
		&cli.StringSliceFlag{Name: "writable", Usage: "let the image's `DIR` take writes, until the sandbox ends", KeepSpace: true},
		&cli.StringSliceFlag{Name: "tmpfs", Usage: "mount empty scratch in memory at `PATH[:size=SIZE,mode=MODE,noexec]`", KeepSpace: true},
		&cli.StringFlag{Name: "disk", Usage: "put scratch on disk, with `SIZE` in all, outside the memory limit", DefaultText: profiles},
		&cli.StringFlag{Name: "user", Aliases: []string{"u"}, Usage: "run as `USER[:GROUP]`; root becomes 1001", DefaultText: "the image's"},
		&cli.StringFlag{Name: "name", Usage: "use `NAME` as the sandbox's ID"},
		envFlag(),
	}, workspaceFlags(), egressFlags(), portFlags())
}

// commandFlags describe one command.
func commandFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "interactive", Aliases: []string{"i"}, Usage: "pass standard input on", DisableDefaultText: true},
		&cli.BoolFlag{Name: "tty", Aliases: []string{"t"}, Usage: "give the command a terminal", DisableDefaultText: true},
		// The library's own way to join short flags would also split the command's.
		&cli.BoolFlag{Name: "it", Aliases: []string{"ti"}, Hidden: true},
		workdirFlag(),
		&cli.StringFlag{Name: "trace", Usage: "mark the audit records with `ID`, such as a W3C traceparent"},
		jsonFlag("print one JSON object in place of the output"),
		&cli.StringFlag{Name: "max-output", Usage: "with --json, keep `SIZE` of each stream", DefaultText: "1MiB"},
	}
}

// flagReader reads flags' values, and keeps the first fault.
type flagReader struct {
	*cli.Context
	err error
}

func (f *flagReader) fail(format string, args ...any) {
	if f.err == nil {
		f.err = usageError(f.Context, format, args...)
	}
}

// text reads a flag that is absent or not empty: an unset variable in a script
// must not mean the default.
func (f *flagReader) text(name string) string {
	if f.IsSet(name) && f.String(name) == "" {
		f.fail("--%s is empty", name)
	}
	return f.String(name)
}

// positive reads a flag that is absent or above zero.
func positive[T time.Duration | units.Size | float64](f *flagReader, name, example string, parse func(string) (T, error)) T {
	if !f.IsSet(name) {
		return 0
	}
	value, err := parse(strings.ToLower(strings.TrimSpace(f.String(name))))
	if err != nil || value <= 0 || math.IsNaN(float64(value)) {
		f.fail("--%s takes a value above zero, such as %s, not %q", name, example, f.String(name))
	}
	return value
}

// duration takes a bare number as seconds.
func (f *flagReader) duration(name string) time.Duration {
	return positive(f, name, "30s or 5m", units.ParseDuration)
}

func (f *flagReader) environment() []string {
	var env []string
	for _, entry := range f.StringSlice("env") {
		// The library copies a flag to its alias as JSON, which replaces bytes that are not UTF-8.
		if !slices.ContainsFunc(f.Lineage()[1].Args().Slice(), func(word string) bool { return strings.HasSuffix(word, entry) }) {
			f.fail("a value of --env is not UTF-8")
		} else if !strings.Contains(entry, "=") {
			value, found := os.LookupEnv(entry)
			if !found {
				f.fail("--env names %q, which is not set here", entry)
			}
			entry += "=" + value
		}
		env = append(env, entry)
	}
	return env
}

// options reads optionFlags, and the image from the first argument unless --from stands for it.
func (f *flagReader) options() sandbox.Options {
	if !f.Args().Present() && !f.IsSet("from") {
		f.fail("expected an image")
	}
	options := f.settings()
	if options.FilesOnly = f.Bool("files-only"); options.FilesOnly && !f.IsSet("from") {
		f.fail("--files-only needs --from")
	} else if f.err == nil {
		noteFilesOnly(f.Context)
	}
	if options.From = f.text("from"); options.From == "" {
		options.Image = f.Args().First()
	}
	return options
}

// settings reads optionFlags alone.
func (f *flagReader) settings() sandbox.Options {
	options := sandbox.Options{
		Name: f.text("name"), Profile: f.text("profile"), User: f.text("user"),
		Timeout: f.duration("timeout"), Env: f.environment(), Workspace: f.text("workspace"),
		Memory: int64(positive(f, "memory", "512m", units.ParseSize)),
		Disk:   int64(positive(f, "disk", "10g", units.ParseSize)), Writable: f.StringSlice("writable"),
		CPUs: positive(f, "cpus", "0.5", units.ParseCPUs),
	}
	f.readWorkspace(&options)
	f.readEgress(&options)
	f.readPorts(&options)
	options.Mounts = each(f, "mount", "SOURCE[:TARGET][:rw]", parseMount)
	options.Tmpfs = each(f, "tmpfs", "PATH[:size=64m,mode=1777,noexec]", parseTmpfs)
	options.Volumes = each(f, "volume", "NAME:TARGET[:ro][,nocopy] (a host folder needs --mount)", parseVolume)
	return options
}

// program reads the command line that follows the first argument, or with --from begins there.
func (f *flagReader) program() []string {
	if f.IsSet("from") {
		return f.Args().Slice()
	}
	args := f.Args().Tail()
	if len(args) > 0 && args[0] == "--" {
		return args[1:]
	} else if len(args) > 0 && strings.HasPrefix(args[0], "-") {
		f.fail("expected a program after %s, not %s: bellglass's flags come first", f.Args().First(), args[0])
	}
	return args
}

// command reads commandFlags, and the program.
func (f *flagReader) command() sandbox.Command {
	cmd := sandbox.Command{
		Args: f.program(), Entrypoint: f.Bool("entrypoint"), Dir: f.String("workdir"), Trace: f.text("trace"), Terminal: f.Bool("tty") || f.Bool("it"),
	}
	if f.Bool("interactive") || f.Bool("it") {
		cmd.Stdin = f.App.Reader
	}
	maxOutput := positive(f, "max-output", "64k", units.ParseSize)
	switch cmd.MaxOutput = int(maxOutput); {
	case maxOutput > maxOutputCeiling:
		f.fail("--max-output is at most %s", maxOutputCeiling)
	case maxOutput > 0 && !f.Bool("json"):
		f.fail("--max-output needs --json")
	case cmd.Terminal && cmd.Stdin != nil && !isTerminal(cmd.Stdin):
		f.fail("-t with -i needs a terminal as input; drop -t")
	}
	if !f.Bool("json") {
		cmd.Stdout, cmd.Stderr = f.App.Writer, f.App.ErrWriter
		if !cmd.Terminal {
			cmd.Stdout, cmd.Stderr = guardTerminal(cmd.Stdout), guardTerminal(cmd.Stderr)
		}
	}
	return cmd
}
