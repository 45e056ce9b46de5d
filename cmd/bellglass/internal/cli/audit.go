package cli

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/diagnose"
	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/units"
)

func auditCommand() *cli.Command {
	return &cli.Command{
		Name:  "audit",
		Usage: "show what sandboxes did: each call, its programs, denials, hosts and end",
		Description: targetHelp + " Without one, all are shown.\n\n" +
			"Examples:\n" +
			"  bellglass audit task-1\n" +
			"  bellglass audit --trace 4bf92f3577b34da6a3ce929d0e0e4736\n" +
			"  bellglass audit --since 10m --follow",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "since", Usage: "begin at `TIME`: 10m or 2d ago, or a date such as '2026-01-31 14:00'"},
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on as records come, until ID's sandbox ends", DisableDefaultText: true},
			jsonFlag("print each record as a line of JSON"),
		},
		Action: showAudit,
	}
}

func showAudit(c *cli.Context) error {
	query, err := readQuery(c)
	if err != nil {
		return err
	}
	var valid bool
	if query.Since, valid = parseSince(c.String("since"), time.Now()); c.IsSet("since") && !valid {
		return usageError(c, "--since takes a length such as 10m, or a date such as '2026-01-31 14:00', not %q", c.String("since"))
	}
	timeline, found := diagnose.Timeline{Out: c.App.Writer}, false
	visitor := diagnose.Visitor{Damaged: warnOfDamage(c), Record: func(r audit.Record) error {
		if found = true; c.Err() != nil {
			return c.Err()
		}
		if c.Bool("json") {
			return printJSON(c, r)
		}
		return timeline.Add(r)
	}}
	if c.Bool("follow") {
		return query.Follow(c.Context, visitor)
	}
	if err = query.Each(visitor); err == nil && !found && !c.Bool("json") {
		_, err = fmt.Fprintf(c.App.ErrWriter, "bellglass: no record in %s matches\n", query.Dir)
	}
	return err
}

// parseSince takes a date without a zone as local.
func parseSince(text string, now time.Time) (time.Time, bool) {
	text = strings.TrimSpace(text)
	// A bare number could as well be a year, or a Unix time.
	if length, err := units.ParseDuration(text); err == nil && strings.ContainsFunc(text, unicode.IsLetter) {
		return now.Add(-length), true
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1), now.Location()); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}
