package cli

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/profiles"
)

// configFlag returns the --config flag that loadConfig reads.
func configFlag() cli.Flag {
	return &cli.StringFlag{
		Name:        "config",
		Usage:       "read the config from `FILE`",
		DefaultText: "$" + profiles.ConfigEnv + ", else the installed one",
		TakesFile:   true,
	}
}

// loadConfig loads the file that --config names, or else the one that the shim of
// this user's containerd would find. A user without a rootless config of their
// own gets the system's.
func loadConfig(c *cli.Context) (*profiles.Config, error) {
	if path := c.String("config"); path != "" {
		return profiles.LoadConfig(path)
	}
	if own, err := profiles.DefaultConfigPath(true); err == nil && os.Geteuid() != 0 {
		if _, err := os.Lstat(own); err == nil {
			return profiles.FindConfig("", true)
		}
	}
	return profiles.FindConfig("", false)
}
