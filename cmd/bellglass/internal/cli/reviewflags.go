package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/sandbox"
)

func reviewFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "review", Usage: "only read the workspace, and keep the sandbox's writes for 'bellglass diff' and 'apply'", DisableDefaultText: true},
		&cli.StringFlag{Name: "review-size", Usage: "end the sandbox when its review holds more than `SIZE`", DefaultText: "4GiB"},
		&cli.BoolFlag{Name: "resume", Usage: "go on with the changes that an earlier sandbox of this --name left for review", DisableDefaultText: true},
	}
}

func (f *flagReader) readReview(options *sandbox.Options) {
	options.Review, options.Resume = f.Bool("review"), f.Bool("resume")
	options.ReviewSize = int64(positive(f, "review-size", "10g", units.ParseSize))
}

// announceReview tells where a run's changes are, since nothing else has given its name.
func announceReview(c *cli.Context, client *sandbox.Client, id string) {
	if c.Bool("review") && !c.Bool("json") && client.HasReview(id) {
		_, _ = fmt.Fprintf(c.App.ErrWriter, "bellglass: the changes are kept for review: see 'bellglass diff %s'\n", id)
	}
}
