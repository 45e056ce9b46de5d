package cli

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

func portFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "publish", Aliases: []string{"p"}, Usage: "serve a TCP port on the host, as `[ADDR:]HOSTPORT:PORT`; ADDR is 127.0.0.1 unless given"},
	}
}

func (f *flagReader) readPorts(options *sandbox.Options) {
	for _, text := range f.StringSlice("publish") {
		port, err := sandbox.ParsePort(text)
		if f.err == nil {
			f.err = err
		}
		options.Ports = append(options.Ports, port)
	}
}

// portsCell lists ports for a table, as -p takes them.
func portsCell(ports []sandbox.Port) string {
	names := make([]string, len(ports))
	for i, port := range ports {
		names[i] = port.String()
	}
	return strings.Join(names, ", ")
}
