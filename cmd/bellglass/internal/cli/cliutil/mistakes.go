package cliutil

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/fault"
)

// FlagError words a mistake in a flag as one line.
func FlagError(c *cli.Context, err error, _ bool) error {
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return UsageError(c, "%w", err)
	}
	var names []string
	for _, flag := range c.Command.VisibleFlags() {
		names = append(names, flag.Names()[0])
	}
	if near, found := fault.Nearest(name, names); found {
		return WithHint(fmt.Errorf("unknown flag --%s", name), fmt.Sprintf("did you mean --%s?", near))
	}
	return UsageError(c, "unknown flag --%s", name)
}
