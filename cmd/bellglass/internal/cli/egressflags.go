package cli

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

const secretForm = "HOST=FILE[,header=NAME][,prefix=TEXT][,env=NAME]"

func egressFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "allow", Usage: "let the sandbox reach `HOST[:PORT]`, *.DOMAIN or @GROUP, such as @pypi; the port is 443 unless given"},
		&cli.StringSliceFlag{
			Name: "secret", KeepSpace: true,
			Usage: "allow a host and send it the key in a file, as Authorization: Bearer by default: `" + secretForm + "`",
		},
	}
}

func (f *flagReader) readEgress(options *sandbox.Options) {
	options.Allow = splitHosts(f.StringSlice("allow"))
	for _, text := range f.StringSlice("secret") {
		secret, ok := parseSecret(text)
		if !ok {
			f.fail("--secret takes %s", secretForm) // not quoted: it may be the key
		}
		options.Secrets = append(options.Secrets, secret)
	}
}

func splitHosts(lists []string) (hosts []string) {
	for _, list := range lists {
		hosts = append(hosts, strings.Split(list, ",")...)
	}
	return hosts
}

func parseSecret(text string) (s sandbox.Secret, ok bool) {
	parts := strings.Split(text, ",")
	s.Host, s.File, _ = strings.Cut(parts[0], "=")
	fields := map[string]*string{"header": &s.Header, "prefix": &s.Prefix, "env": &s.Env}
	for _, part := range parts[1:] {
		name, value, _ := strings.Cut(part, "=")
		field := fields[strings.ToLower(strings.TrimSpace(name))]
		if field == nil || *field != "" || value == "" {
			return s, false
		}
		*field = value
	}
	return s, s.Host != "" && s.File != ""
}
