package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/e2b"
	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/tally"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox"
)

// maxCount bounds the flags that count, so that a slip of the finger is an error.
const maxCount = 100_000

func serveCommand() *cli.Command {
	// One name or one port on the host cannot serve many sandboxes, and the timeout is a ceiling here.
	shared := slices.DeleteFunc(optionFlags(), func(flag cli.Flag) bool {
		return slices.Contains([]string{"name", "publish", "timeout"}, flag.Names()[0])
	})
	return &cli.Command{
		Name:      "serve",
		Usage:     "serve sandboxes to code written for E2B's SDKs",
		ArgsUsage: "IMAGE",
		Description: "IMAGE is behind the SDKs' default templates. The flags describe every sandbox, and a caller\n" +
			"cannot loosen them.\n\n" +
			"Example:\n" +
			"  sudo bellglass serve --key-file /root/e2b.key --pool 2 python:3\n" +
			"  export E2B_API_URL=http://" + e2b.DefaultListen + " E2B_SANDBOX_URL=http://" + e2b.DefaultListen + " E2B_API_KEY=$(sudo cat /root/e2b.key)",
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "key-file", Usage: "let in callers with the key in `FILE`, which is made if it does not exist", TakesFile: true},
			&cli.StringFlag{Name: "listen", Usage: "listen on `ADDR:PORT`; beyond loopback that needs TLS", DefaultText: e2b.DefaultListen},
			&cli.StringFlag{Name: "tls-cert", Usage: "serve TLS with the certificate in `FILE`", TakesFile: true},
			&cli.StringFlag{Name: "tls-key", Usage: "that certificate's key, in `FILE`", TakesFile: true},
			&cli.StringSliceFlag{Name: "template", Usage: "offer another image as a template: `NAME=IMAGE`"},
			&cli.StringFlag{Name: "pool", Usage: "keep `N` sandboxes of each image booted", DefaultText: "0"},
			&cli.StringFlag{Name: "max-sandboxes", Usage: "let callers have `N` sandboxes, paused ones included", DefaultText: strconv.Itoa(e2b.DefaultMaxSandboxes)},
			&cli.StringFlag{Name: "rate", Usage: "take `N` requests a second for each sandbox, and as many for the rest", DefaultText: strconv.Itoa(e2b.DefaultRate)},
			&cli.StringFlag{Name: "state", Usage: "keep the list of sandboxes in `DIR`", DefaultText: "bellglass/serve/NAMESPACE in /var/lib or ~/.local/share", TakesFile: true},
			&cli.StringFlag{Name: "timeout", Usage: "let a caller keep a sandbox running for at most `TIME`", DefaultText: "the profile's, or else 24h"},
		}, shared...),
		Action: serve,
	}
}

func serve(c *cli.Context) error {
	flags := flagReader{Context: c}
	config := e2b.Config{
		Options: flags.options(), Templates: flags.templates(), Listen: flags.text("listen"), KeyFile: flags.text("key-file"),
		TLSCert: flags.text("tls-cert"), TLSKey: flags.text("tls-key"), StateDir: cmp.Or(flags.text("state"), serveState(c)),
		Pool: flags.count("pool", 0), MaxSandboxes: flags.count("max-sandboxes", 1), Rate: flags.count("rate", 1),
		Ready: func(url string) { _, _ = fmt.Fprintf(c.App.Writer, "Serving E2B's API at %s\n", url) },
		Log:   func(line string) { _, _ = fmt.Fprintln(c.App.ErrWriter, "bellglass:", safetext.Line(line)) },
	}
	config.Options.Progress = progressBar(c)
	switch {
	case config.KeyFile == "":
		flags.fail("expected --key-file FILE; a key is made if the file does not exist")
	case c.NArg() > 1:
		flags.fail("expected only an image, not %q: bellglass's flags come first", c.Args().Get(1))
	case writesHost(config.Options) && !config.Options.Shared && (config.MaxSandboxes != 1 || config.Pool > 0):
		flags.fail("a writable workspace, mount or volume needs --shared, since every sandbox would write it; or use --max-sandboxes 1")
	}
	if flags.err != nil {
		return flags.err
	}
	containerd, err := daemon.Find(c.String("address"))
	if err != nil {
		return err
	}
	// Every sandbox gets one text, even from a pipe.
	if o := &config.Options; profiles.IsFile(o.Profile) {
		text, err := profiles.ReadFile(o.Profile, o.Profile)
		if err != nil {
			return fault.Refuse(err)
		}
		o.ProfileText = append([]byte{}, text...)
	}
	config.TallyDir, config.Limits = tally.Dir(containerd.Rootless), limitsOf(containerd, config.Options)
	return withClient(c, func(client *sandbox.Client) error { return e2b.Serve(c.Context, client, config) })
}

func writesHost(o sandbox.Options) bool {
	return o.Workspace != "" || slices.ContainsFunc(o.Mounts, func(m sandbox.Mount) bool { return m.Writable }) ||
		slices.ContainsFunc(o.Volumes, func(v sandbox.Volume) bool { return !v.ReadOnly })
}

// count reads a flag that is absent or a whole number.
func (f *flagReader) count(name string, least int) int {
	if !f.IsSet(name) {
		return 0
	}
	n, err := strconv.Atoi(strings.TrimSpace(f.String(name)))
	if err != nil || n < least || n > maxCount {
		f.fail("--%s takes a whole number from %d to %d, not %q", name, least, maxCount, f.String(name))
	}
	return n
}

func (f *flagReader) templates() map[string]string {
	images := map[string]string{}
	for _, entry := range f.StringSlice("template") {
		name, image, _ := strings.Cut(entry, "=")
		if name == "" || image == "" {
			f.fail("--template takes NAME=IMAGE, not %q", entry)
		} else if images[name] != "" {
			f.fail("--template names %q twice", name)
		}
		images[name] = image
	}
	return images
}

func serveState(c *cli.Context) string {
	base := os.Getenv("XDG_DATA_HOME")
	if os.Geteuid() == 0 {
		base = "/var/lib"
	} else if !filepath.IsAbs(base) {
		base = filepath.Join(os.Getenv("HOME"), ".local/share")
	}
	return filepath.Join(base, "bellglass/serve", cmp.Or(c.String("namespace"), os.Getenv("CONTAINERD_NAMESPACE"), "default"))
}

// limitsOf leaves a profile that it cannot read for the first sandbox's start to report.
func limitsOf(containerd *daemon.Daemon, o sandbox.Options) e2b.Limits {
	var limits profiles.Limits
	if config, err := profiles.ConfigFor(containerd); err == nil {
		var profile *profiles.Profile
		if o.ProfileText != nil {
			profile, err = config.ParseProfile(o.Profile, o.ProfileText)
		} else {
			profile, err = config.Load(o.Profile)
		}
		if err == nil {
			limits = profile.Limits
		}
	}
	return e2b.Limits{
		Memory: cmp.Or(o.Memory, int64(limits.DefaultMemory), int64(limits.Memory)), CPUs: cmp.Or(o.CPUs, limits.CPUs), Lifetime: o.Timeout, Total: limits.Timeout,
	}
}
