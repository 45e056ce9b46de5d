package cli

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

func egressFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "allow", Usage: "let the sandbox reach `HOST[:PORT]`, *.DOMAIN or @GROUP; the port is 443 unless given"},
	}
}

func (f *flagReader) readEgress(options *sandbox.Options) {
	for _, list := range f.StringSlice("allow") {
		options.Allow = append(options.Allow, strings.Split(list, ",")...)
	}
}

// egressCommands change a running sandbox's hosts.
func egressCommands() []*cli.Command { return nil }
