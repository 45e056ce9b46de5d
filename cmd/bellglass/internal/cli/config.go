package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/profiles"
)

// configFlag returns the --config flag that loadConfig reads.
func configFlag() cli.Flag {
	return &cli.StringFlag{
		Name:        "config",
		Usage:       "read the config from `FILE`",
		DefaultText: "$" + daemon.ConfigEnv + ", else the one that the shim reads",
		TakesFile:   true,
	}
}

// loadConfig loads the file that --config names, or else the one that the shim of
// this user's containerd would find.
func loadConfig(c *cli.Context) (*profiles.Config, error) {
	if path := c.String("config"); path != "" {
		return profiles.LoadConfig(path)
	}
	d, err := daemon.Assume("")
	if err != nil {
		return nil, err
	}
	return profiles.ConfigFor(d)
}
