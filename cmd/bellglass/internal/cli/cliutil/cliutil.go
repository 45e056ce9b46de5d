// Package cliutil holds what the commands of the bellglass CLI share.
package cliutil

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/profiles"
)

// Exit statuses. A command that returns any other error exits with StatusFailure.
const (
	// StatusVerdict means that the command worked and the answer is no.
	StatusVerdict = 1
	// StatusFailure means bad usage or a failure of bellglass itself. As in
	// nerdctl, it stands apart from the statuses of a sandboxed program.
	StatusFailure = 125
)

// ErrVerdict ends a command that has already printed its negative verdict.
var ErrVerdict = cli.Exit("", StatusVerdict)

// WithHint adds the way out to an error.
func WithHint(err error, hint string) error { return fault.Failf(hint, "%w", err) }

// UsageError reports a mistake on the command line and points to the help.
func UsageError(c *cli.Context, format string, args ...any) error {
	return WithHint(fmt.Errorf(format, args...), fmt.Sprintf("see '%s --help'", c.Command.HelpName))
}

// ConfigFlag returns the --config flag that Config reads.
func ConfigFlag() cli.Flag {
	return &cli.StringFlag{
		Name:        "config",
		Usage:       "read the config from `FILE`",
		DefaultText: "$" + profiles.ConfigEnv + ", else the installed one",
		TakesFile:   true,
	}
}

// Config loads the file that --config names, or else the one that the shim of
// this user's containerd would find. A user without a rootless config of their
// own gets the system's.
func Config(c *cli.Context) (*profiles.Config, error) {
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
