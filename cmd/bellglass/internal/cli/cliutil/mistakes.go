package cliutil

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/urfave/cli/v2"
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
	if near, found := Nearest(name, names); found {
		return WithHint(fmt.Errorf("unknown flag --%s", name), fmt.Sprintf("did you mean --%s?", near))
	}
	return UsageError(c, "unknown flag --%s", name)
}

// Nearest finds the candidate of which word may be a misspelling.
func Nearest(word string, candidates []string) (string, bool) {
	best, bestDistance := "", min(3, len(word))
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), candidate); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best, best != ""
}
