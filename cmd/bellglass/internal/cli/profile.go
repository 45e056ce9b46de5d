package cli

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/pelletier/go-toml/v2"
	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/tomltext"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/seccomp"
)

func profileCommand() *cli.Command {
	return &cli.Command{
		Name:  "profile",
		Usage: "list, show, check and export profiles",
		Description: "A profile sets a sandbox's limits, scratch space, syscalls and host folders.\n\n" +
			"Example:\n  bellglass profile show strict",
		Subcommands: []*cli.Command{
			{
				Name:  "list",
				Usage: "list the profiles, and which of them an annotation may pick",
				Description: "USE is \"default\" for the profile that applies unasked, \"allowed\" for one that\n" +
					"the annotation io.bellglass.profile may pick, and \"-\" for any other.\n\n" +
					"Example:\n  bellglass profile list --namespace team-a",
				Flags: []cli.Flag{
					configFlag(),
					&cli.StringFlag{Name: "namespace", Usage: "answer for pods in the Kubernetes `NAMESPACE`"},
					jsonFlag("print a JSON array"),
				},
				Action: listProfiles,
			},
			{
				Name:      "show",
				Usage:     "print a profile with all that it inherits, as a profile file",
				ArgsUsage: "[NAME | FILE]",
				Description: "Without an argument, it shows the default profile.\n\n" +
					"Example:\n  bellglass profile show strict > mine.toml",
				Flags:  []cli.Flag{configFlag(), jsonFlag("print the same keys as JSON")},
				Action: showProfile,
			},
			{
				Name:      "check",
				Usage:     "check profile files, or the config and all its profiles",
				ArgsUsage: "[NAME | FILE]...",
				Description: "Without arguments, it checks the config and every installed profile.\n" +
					"It exits with 1 if any has a fault.\n\n" +
					"Examples:\n  bellglass profile check build.toml\n  bellglass profile check --config /etc/bellglass/config.toml",
				Flags:  []cli.Flag{configFlag(), jsonFlag("print what is sound, and each fault, as JSON")},
				Action: checkProfiles,
			},
			exportCommand(),
			{
				Name:        "groups",
				Usage:       "list the syscall groups and their calls",
				Description: "Example:\n  bellglass profile groups",
				Flags:       []cli.Flag{jsonFlag("print a JSON array")},
				Action:      listGroups,
			},
		},
	}
}

func listProfiles(c *cli.Context) error {
	if c.Args().Present() {
		return usageError(c, "unexpected argument %q", c.Args().First())
	}
	config, err := loadConfig(c)
	if err != nil {
		return err
	}
	names, err := config.Names()
	if err != nil {
		return err
	}
	byDefault, allowed := config.Choices(c.String("namespace"))
	var all []listedProfile
	for _, name := range names {
		listed := listedProfile{Name: name, Default: name == byDefault, Allowed: name == byDefault || slices.Contains(allowed, name)}
		profile, err := config.Profile(name)
		if listed.Error = sentenceOf(err); err == nil {
			listed.Description = profile.Description
		}
		all = append(all, listed)
	}
	if c.Bool("json") {
		return printJSON(c, all)
	}
	table := tabwriter.NewWriter(c.App.Writer, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NAME\tUSE\tDESCRIPTION") // Flush reports write errors
	for _, listed := range all {
		use := "-"
		if listed.Default {
			use = "default"
		} else if listed.Allowed {
			use = "allowed"
		}
		if listed.Error != nil {
			listed.Description = "broken: run 'bellglass profile check'"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", safetext.Line(listed.Name), use, safetext.Line(listed.Description))
	}
	return table.Flush()
}

type listedProfile struct {
	Name        string  `json:"name"`
	Default     bool    `json:"default"`
	Allowed     bool    `json:"allowed"`
	Description string  `json:"description"`
	Error       *string `json:"error"`
}

// profileArgument loads the command's one argument, or the default profile.
func profileArgument(c *cli.Context) (*profiles.Profile, error) {
	if c.NArg() > 1 {
		return nil, usageError(c, "expected one profile, found %d", c.NArg())
	}
	config, err := loadConfig(c)
	if err != nil {
		return nil, err
	}
	if !c.Args().Present() {
		return config.Select(profiles.Selection{})
	}
	return loadProfile(c, config, c.Args().First())
}

func showProfile(c *cli.Context) error {
	profile, err := profileArgument(c)
	if err != nil {
		return err
	}
	if !c.Bool("json") {
		_, err = c.App.Writer.Write(profile.TOML())
		return err
	}
	var keys tomltext.Table
	if err := toml.Unmarshal(profile.TOML(), &keys); err != nil {
		return err
	}
	return printJSON(c, keys)
}

func listGroups(c *cli.Context) error {
	if c.Args().Present() {
		return usageError(c, "unexpected argument %q", c.Args().First())
	}
	if c.Bool("json") {
		type listedGroup struct {
			Name     seccomp.Group `json:"name"`
			Purpose  string        `json:"purpose"`
			Syscalls []string      `json:"syscalls"`
		}
		var all []listedGroup
		for _, group := range seccomp.Groups() {
			all = append(all, listedGroup{group, group.Purpose(), group.Syscalls()})
		}
		return printJSON(c, all)
	}
	var out strings.Builder
	for _, group := range seccomp.Groups() {
		fmt.Fprintf(&out, "%s: %s\n%s", group, group.Purpose(), wrap(group.Syscalls()))
	}
	_, err := fmt.Fprint(c.App.Writer, out.String())
	return err
}

// wrap sets words in indented lines that fit a terminal.
func wrap(words []string) string {
	const width = 80
	text, line := "", " "
	for _, word := range words {
		if len(line)+1+len(word) > width {
			text, line = text+line+"\n", " "
		}
		line += " " + word
	}
	return text + line + "\n"
}
