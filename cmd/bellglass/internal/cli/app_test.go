package cli

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func([]*cli.Command)
	check = func(commands []*cli.Command) {
		for _, command := range commands {
			if !command.Hidden && (command.Usage == "" || !strings.Contains(command.Description, "Example")) {
				t.Errorf("the help of %s lacks a summary or an example", command.Name)
			}
			check(command.Subcommands)
		}
	}
	check(commands())
}

func TestReport(t *testing.T) {
	a, b := errors.New("a"), errors.New("b")
	for _, c := range []struct {
		err    error
		text   string
		status int
	}{
		{errors.New("a\n\x1b[2J"), `bellglass: a\n\x1b[2J` + "\n", 125},
		{errors.Join(a, errors.Join(b, errVerdict)), "bellglass: a\nbellglass: b\n", 1},
		{fmt.Errorf("%w after %w", a, b), "bellglass: a after b\n", 125},
		{cli.Exit("", 7), "", 7},
		{fmt.Errorf("helper: %w", exec.Command("false").Run()), "bellglass: helper: exit status 1\n", 125},
	} {
		var stderr strings.Builder
		if status := report(&stderr, c.err); status != c.status || stderr.String() != c.text {
			t.Errorf("got %q and %d, want %q and %d", stderr.String(), status, c.text, c.status)
		}
	}
}
