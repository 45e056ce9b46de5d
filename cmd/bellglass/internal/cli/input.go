package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/profiles"
)

// maxInput is also the most that containerd's API carries in one message.
const maxInput = 16 * units.MiB

// readInput reads a file named on the command line; "-" is standard input.
func readInput(c *cli.Context, path string) ([]byte, error) {
	source := c.App.Reader
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, unreadable(path, err)
		}
		defer func() { _ = file.Close() }()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, int64(maxInput)+1))
	if err != nil {
		return nil, unreadable(path, err)
	}
	if len(data) > int(maxInput) {
		return nil, fault.Failf("check that this is the file you meant", "%s is larger than %s", path, maxInput)
	}
	return data, nil
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fault.Failf("check the path and its permissions", "cannot read %s: %w", path, err)
}

// namesAFile tells a file from a profile's name, which has no dot or slash.
func namesAFile(arg string) bool { return arg == "-" || profiles.IsFile(arg) }

// loadProfile resolves a profile's name, or a file that need not be installed.
func loadProfile(c *cli.Context, config *profiles.Config, arg string) (*profiles.Profile, error) {
	if !namesAFile(arg) {
		return config.Profile(arg)
	}
	data, err := readInput(c, arg)
	if err != nil {
		return nil, err
	}
	if arg == "-" {
		arg = "stdin"
	}
	return config.ParseProfile(arg, data)
}
