package cli

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/install"
	"github.com/bellglass/bellglass/cmd/bellglass/internal/install/containerd"
	"github.com/bellglass/bellglass/cmd/bellglass/internal/verify"
	"github.com/bellglass/bellglass/internal/daemon"
)

func installCommand() *cli.Command {
	return &cli.Command{
		Name:  "install",
		Usage: "place the programs and register the runtime with containerd",
		Description: "Run it with sudo for the system's containerd, or as yourself for your rootless one.\n" +
			"It can be run again at any time, and undoes its changes if a step fails.\n\n" +
			"Example:\n" +
			"  sudo bellglass install --dry-run\n" +
			"  sudo bellglass install --allow-mount ~/src/project",
		Flags: append([]cli.Flag{
			&cli.StringSliceFlag{Name: "allow-mount", Usage: "let sandboxes mount `DIR`, or with DIR:ro only read it", TakesFile: true, KeepSpace: true},
			&cli.BoolFlag{Name: "docker", Usage: "register the runtime with Docker too, for docker run --runtime bellglass"},
			&cli.BoolFlag{Name: "default", Usage: "make bellglass the runtime of nerdctl run and create"},
			&cli.BoolFlag{Name: "check", Usage: "first prove the controls inside a real sandbox"},
			&cli.StringFlag{Name: "from", Usage: "take the programs from `DIR`", DefaultText: "this program's folder", TakesFile: true},
			&cli.StringFlag{Name: "settings", Usage: "install config.toml and profiles/ from `DIR`", TakesFile: true},
			&cli.BoolFlag{Name: "require-handler", Usage: "fail unless kubelet can use the runtime in the end", Category: targetCategory},
		}, targetFlags()...),
		Action: withTarget(func(c *cli.Context, target install.Target) error {
			from := c.String("from")
			if from == "" {
				self, err := os.Executable()
				if err != nil {
					return err
				}
				from = filepath.Dir(self)
			}
			options := install.Options{
				Target:         target,
				From:           from,
				Settings:       c.String("settings"),
				AllowMounts:    c.StringSlice("allow-mount"),
				NerdctlDefault: c.Bool("default"),
				Docker:         c.Bool("docker"),
				RequireHandler: c.Bool("require-handler"),
			}
			if c.Bool("check") {
				options.Check = verify.Shim
			}
			return install.Install(c.Context, options)
		}),
	}
}

const targetCategory = "Where, and how containerd is restarted:"

func targetFlags() []cli.Flag {
	path := func(name, usage, byDefault string) cli.Flag {
		return &cli.StringFlag{Name: name, Usage: usage, DefaultText: byDefault, TakesFile: true, Category: targetCategory}
	}
	return []cli.Flag{
		&cli.BoolFlag{Name: "dry-run", Usage: "show each change, as a diff, and make none"},
		jsonFlag("print the steps and the notes as JSON, at the end"),
		path("prefix", "keep the programs under `DIR`", "/usr/local, or ~/.local when rootless"),
		path("host-root", "work on the machine whose root is mounted at `DIR`", ""),
		&cli.StringFlag{
			Name: "address", Usage: "containerd's `SOCKET`", DefaultText: "$" + daemon.AddressEnv + ", else your rootless one, else kubelet's",
			TakesFile: true, Category: targetCategory,
		},
		path("containerd", "the containerd `PROGRAM` that checks the config", "the running one"),
		path("containerd-config", "containerd's config `FILE`", "the running one's"),
		&cli.StringFlag{Name: "restart-command", Usage: "restart containerd with the shell `COMMAND`", DefaultText: "systemctl, for its unit", Category: targetCategory},
		&cli.DurationFlag{Name: "restart-timeout", Usage: "undo all if containerd is not back in this `TIME`", Value: 2 * time.Minute, Category: targetCategory},
		&cli.BoolFlag{Name: "no-restart", Usage: "leave the restart to you", Category: targetCategory},
	}
}

func withTarget(action func(*cli.Context, install.Target) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		switch {
		case c.NArg() > 0:
			return usageError(c, "%s takes no arguments, but got %q", c.Command.Name, c.Args().First())
		case c.Bool("no-restart") && c.IsSet("restart-command"):
			return usageError(c, "--no-restart and --restart-command contradict each other")
		case c.Duration("restart-timeout") <= 0:
			return usageError(c, "--restart-timeout must be above zero")
		}
		// An interrupt undoes the changes instead of leaving half of them, and a
		// closed pipe, as after `| head`, does not interrupt them.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		c.Context = ctx
		target := install.Target{
			HostRoot:       c.String("host-root"),
			Prefix:         c.String("prefix"),
			Containerd:     containerd.Hints{Address: c.String("address"), Config: c.String("containerd-config"), Binary: c.String("containerd")},
			RestartCommand: c.String("restart-command"),
			RestartTimeout: c.Duration("restart-timeout"),
			NoRestart:      c.Bool("no-restart"),
			DryRun:         c.Bool("dry-run"),
			Out:            c.App.Writer,
		}
		if !c.Bool("json") {
			return action(c, target)
		}
		target.Out, target.Account = io.Discard, &install.Account{Steps: []install.Step{}, Notes: []string{}}
		err := action(c, target)
		return errors.Join(err, printJSON(c, struct {
			Version int  `json:"version"`
			DryRun  bool `json:"dry_run"`
			*install.Account
			Error *string `json:"error"`
		}{1, target.DryRun, target.Account, sentenceOf(err)}))
	}
}
