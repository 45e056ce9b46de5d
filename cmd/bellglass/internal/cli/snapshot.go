package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/sandbox"
)

func fromFlag() cli.Flag {
	return &cli.StringFlag{Name: "from", Usage: "begin with the image, the files and the settings of `SNAPSHOT`; IMAGE is then left out"}
}

func isFromFlag(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	return name == "--from" || name == "-from"
}

func snapshotCommand() *cli.Command {
	return &cli.Command{
		Name:  "snapshot",
		Usage: "save a sandbox's files for 'run --from' and 'start --from', and list and remove what was saved",
		Description: "Example:\n" +
			"  bellglass snapshot save task-1 tools",
		Subcommands: []*cli.Command{
			usesContainerd(snapshotSaveCommand()),
			usesContainerd(failsAsJSON(&cli.Command{
				Name:  "ls",
				Usage: "list the snapshots",
				Description: "Example:\n" +
					"  bellglass snapshot ls --json",
				Flags:  listFlags("print the names alone"),
				Before: noArguments,
				Action: func(c *cli.Context) error {
					return withClient(c, func(client *sandbox.Client) error {
						all, err := client.Snapshots(c.Context)
						if err != nil {
							return err
						}
						return printList(c, all, "NAME\tIMAGE\tPROFILE\tAGE\tFILES\tSIZE\tHOLDS", snapshotRow)
					})
				},
			})),
			usesContainerd(&cli.Command{
				Name:      "rm",
				Usage:     "delete snapshots; sandboxes that were started from them run on",
				ArgsUsage: "NAME...",
				Description: "Example:\n" +
					"  bellglass snapshot rm tools",
				Flags:        []cli.Flag{jsonFlag("print a JSON object that lists what was removed")},
				OnUsageError: jsonFlagError,
				Action:       removeEach("a snapshot", (*sandbox.Client).RemoveSnapshot),
			}),
		},
	}
}

func snapshotSaveCommand() *cli.Command {
	return failsAsJSON(&cli.Command{
		Name:      "save",
		Usage:     "save a sandbox's scratch and writable image folders under a name",
		ArgsUsage: "ID NAME",
		Description: "The sandbox stands still meanwhile, and then runs on. Its workspace, mounts and volumes are not\n" +
			"saved, and neither are --allow, --secret and --publish. The values of --env are.\n\n" +
			"Example:\n" +
			"  bellglass snapshot save task-1 tools",
		Flags: []cli.Flag{processesFlag(), jsonFlag("describe the snapshot in a JSON object")},
		Action: func(c *cli.Context) error {
			if c.NArg() != 2 {
				return usageError(c, "expected a sandbox, and a name for the snapshot")
			}
			return withClient(c, func(client *sandbox.Client) error {
				info, err := client.SaveSnapshot(c.Context, c.Args().Get(0), c.Args().Get(1), snapshotOptions(c))
				if err != nil {
					return err
				} else if c.Bool("json") {
					return printJSON(c, info)
				}
				noteLeftOut(c, "snapshot", info.LeftOut)
				_, err = fmt.Fprintln(c.App.Writer, info.Name)
				return err
			})
		},
	})
}

func noteLeftOut(c *cli.Context, what string, flags []string) {
	if len(flags) > 0 {
		_, _ = fmt.Fprintf(c.App.ErrWriter, "bellglass: the %s lacks what the sandbox has from %s; give that again where it is needed\n", what, strings.Join(flags, ", "))
	}
}

func snapshotRow(s sandbox.SnapshotInfo) []string {
	if s.Error != "" {
		return []string{s.Name, "-", "-", "-", "-", "-", s.Error}
	}
	holds := "files"
	if s.Processes {
		holds = "files, processes"
	}
	return []string{s.Name, s.Image, cmp.Or(s.Profile, "-"), age(s.Created), strconv.FormatInt(s.Files, 10), roundedSize(s.Size), holds}
}

// roundedSize rounds up to a unit in which the size has few digits.
func roundedSize(bytes int64) string {
	size, unit := units.Size(bytes), units.KiB
	for size >= 10*1024*unit {
		unit *= 1024
	}
	return ((size + unit - 1) / unit * unit).String()
}
