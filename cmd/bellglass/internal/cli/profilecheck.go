package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
)

func checkProfiles(c *cli.Context) error {
	sound, source, faults := findFaults(c)
	var err error
	switch {
	case c.Bool("json"):
		if err = printFaults(c, sound, faults); err == nil && faults != nil {
			return errVerdict
		}
	case c.Args().Present():
		for _, arg := range sound {
			_, failed := fmt.Fprintf(c.App.Writer, "%s: ok\n", safetext.Line(arg))
			err = cmp.Or(err, failed)
		}
	case faults == nil:
		_, err = fmt.Fprintf(c.App.Writer, "%s: ok, with profiles %s\n", safetext.Line(source), strings.Join(sound, ", "))
	}
	if err == nil && faults != nil {
		return errors.Join(faults, errVerdict)
	}
	return err
}

// findFaults checks the arguments, or else all that is installed. source names the config.
func findFaults(c *cli.Context) (sound []string, source string, faults error) {
	config, err := loadConfig(c)
	if err != nil {
		return nil, "", err
	}
	all := c.Args().Slice()
	if len(all) == 0 {
		if all, err = config.Names(); err != nil {
			return nil, "", err
		}
	}
	for _, arg := range all {
		if _, err := loadProfile(c, config, arg); err == nil {
			sound = append(sound, arg)
		} else {
			faults = errors.Join(faults, err)
		}
	}
	if !c.Args().Present() {
		faults = config.Check() // which tells a broken parent's fault only once
	}
	return sound, cmp.Or(config.Path, "no config file"), faults
}

func printFaults(c *cli.Context, sound []string, faults error) error {
	all := []*fault.Error{}
	if faults != nil {
		for _, each := range splitJoined(faults) {
			all = append(all, fault.Of(each))
		}
	}
	return printJSON(c, struct {
		Version int            `json:"version"`
		Sound   []string       `json:"sound"`
		Faults  []*fault.Error `json:"faults"`
	}{1, append([]string{}, sound...), all})
}
