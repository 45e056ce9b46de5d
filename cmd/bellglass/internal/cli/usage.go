package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/fault"
)

// usageError reports a mistake on the command line and points to the help.
func usageError(c *cli.Context, format string, args ...any) error {
	return fault.Refusef(fmt.Sprintf("see '%s --help'", c.Command.HelpName), format, args...)
}

// noArguments is the Before of a command that takes none.
func noArguments(c *cli.Context) error {
	if c.NArg() > 0 {
		return usageError(c, "%s takes no arguments, but got %q", c.Command.Name, c.Args().First())
	}
	return nil
}

// flagError words a mistake in a flag as one line.
func flagError(c *cli.Context, err error, _ bool) error {
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return usageError(c, "%w", err)
	}
	var names []string
	for _, flag := range c.Command.VisibleFlags() {
		names = append(names, flag.Names()[0])
	}
	if near, found := fault.Nearest(name, names); found {
		return fault.Refusef(fmt.Sprintf("did you mean --%s?", near), "unknown flag --%s", name)
	}
	return usageError(c, "unknown flag --%s", name)
}

// setUsageErrors makes every command answer a mistake with one line, where the
// library would print its whole help.
func setUsageErrors(commands []*cli.Command) {
	for _, command := range commands {
		if command.OnUsageError == nil {
			command.OnUsageError = flagError
		}
		if len(command.Subcommands) == 0 {
			command.HideHelpCommand = true // or an argument "h" would print the help
		} else if command.Action == nil {
			command.Action = chooseSubcommand
		}
		setUsageErrors(command.Subcommands)
	}
}

// chooseSubcommand runs when no subcommand matched.
func chooseSubcommand(c *cli.Context) error {
	switch {
	case c.Args().Present():
		return unknownCommand(c, c.Args().First())
	case c.Command.HelpName == c.App.HelpName:
		return cli.ShowAppHelp(c)
	}
	return cli.ShowSubcommandHelp(c)
}

func unknownCommand(c *cli.Context, name string) error {
	var names []string
	for _, command := range c.Command.VisibleCommands() {
		names = append(names, command.Name)
	}
	if near, found := fault.Nearest(name, names); found {
		return fault.Failf(fmt.Sprintf("did you mean %q?", near), "unknown command %q", name)
	}
	return usageError(c, "unknown command %q", name)
}

// takeFlagsAnywhere lists the commands whose arguments are not another program's
// command line. Those of start are, from the second on.
var takeFlagsAnywhere = []string{"explain", "profile", "start", "cp", "diff", "apply", "undo", "discard", "rm", "logs", "ps", "kill", "allow", "pull", "volume", "snapshot", "fork", "audit", "why"}

// flagsFirst lets "explain config.json --json" work: the library stops reading
// flags at the first argument.
func flagsFirst(commands []*cli.Command, args []string) []string {
	if len(args) < 2 || !slices.Contains(takeFlagsAnywhere, args[1]) {
		return args
	}
	var leaf *cli.Command
	next := 1
	for ; len(commands) > 0; next++ {
		i := slices.IndexFunc(commands, func(c *cli.Command) bool { return next < len(args) && c.HasName(args[next]) })
		if i < 0 {
			return args
		}
		leaf, commands = commands[i], commands[i].Subcommands
	}
	ordered, operands := slices.Clone(args[:next]), []string{"--"}
	for ; next < len(args); next++ {
		switch arg := args[next]; {
		case arg == "--":
			return slices.Concat(ordered, operands, args[next+1:])
		case leaf.Name == "start" && (len(operands) == 2 || slices.ContainsFunc(ordered, isFromFlag)) && !strings.HasPrefix(arg, "-"):
			return slices.Concat(ordered, operands, args[next:])
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			operands = append(operands, arg)
		case arg == "-h" || arg == "--help":
			return append(ordered, arg)
		case !takesValue(leaf, arg):
			ordered = append(ordered, arg)
		case next+1 == len(args):
			return append(ordered, arg) // the library reports the missing value
		default:
			next++
			ordered = append(ordered, arg, args[next])
		}
	}
	return append(ordered, operands...)
}

func takesValue(command *cli.Command, arg string) bool {
	return slices.ContainsFunc(command.Flags, func(flag cli.Flag) bool {
		documented, ok := flag.(cli.DocGenerationFlag)
		return ok && documented.TakesValue() && slices.Contains(flag.Names(), strings.TrimLeft(arg, "-"))
	})
}
