package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

func portFlags() []cli.Flag { return nil }

func (f *flagReader) readPorts(*sandbox.Options) {}
