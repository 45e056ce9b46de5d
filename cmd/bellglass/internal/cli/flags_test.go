package cli

import (
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
	"github.com/bellglass/bellglass/test/assert"
)

// parse reads a command line as run and start do, and runs nothing.
func parse(t *testing.T, line string) (options sandbox.Options, cmd sandbox.Command) {
	t.Helper()
	app, args := App(), strings.Split("bellglass "+line, " ")
	app.Command(args[1]).Action = func(c *cli.Context) error {
		flags := flagReader{Context: c}
		options, cmd = flags.options(), flags.command()
		return flags.err
	}
	assert.NoError(t, app.Run(flagsFirst(app.Commands, args)))
	return options, cmd
}

func TestOptionFlags(t *testing.T) {
	t.Setenv("PASSED", "a=b,c")
	for flags, want := range map[string]sandbox.Options{
		"--timeout 90 -m 1G --cpus 500m":       {Timeout: 90 * time.Second, Memory: 1 << 30, CPUs: 0.5},
		"-e PASSED -e A=1,2 -e EMPTY=":         {Env: []string{"PASSED=a=b,c", "A=1,2", "EMPTY="}},
		"--allow a.test,b.test:22 --allow @go": {Allow: []string{"a.test", "b.test:22", "@go"}},
		"--mount /a --mount /b:RW --mount c,d:/e:ro": {
			Mounts: []sandbox.Mount{{Source: "/a", Target: "/a"}, {Source: "/b", Target: "/b", Writable: true}, {Source: "c,d", Target: "/e"}},
		},
		"--writable /a,b --writable /c --disk 10g": {Writable: []string{"/a,b", "/c"}, Disk: 10 << 30},
		"--tmpfs /a --tmpfs /b:rw,nosuid,noexec,size=64M,mode=1770": {
			Tmpfs: []sandbox.Tmpfs{{Target: "/a"}, {Target: "/b", Size: 64 << 20, Mode: fs.ModeSticky | 0o770, NoExec: true}},
		},
		"--volume a:/a --volume b:/b:ro,nocopy": {
			Volumes: []sandbox.Volume{{Name: "a", Target: "/a"}, {Name: "b", Target: "/b", ReadOnly: true, NoCopy: true}},
		},
	} {
		want.Image = "image"
		for _, line := range []string{"run " + flags + " image", "start image " + flags} {
			got, _ := parse(t, line)
			assert.Equal(t, line, cmp.Diff(want, got), "")
		}
	}
}

func TestNoArgumentOfTheCommandIsAFlag(t *testing.T) {
	for _, line := range []string{"run image ", "run image -- ", "start image ", "start image -- ", "start image -u 5 "} {
		const command = "tool --workspace / -- --help -e"
		options, cmd := parse(t, line+command)
		assert.Equal(t, line+": workspace", options.Workspace, "")
		assert.Equal(t, line+": command", strings.Join(cmd.Args, " "), command)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	t.Setenv("CONTAINERD_ADDRESS", t.TempDir()+"/none")
	for line, want := range map[string]string{
		"run --timeout 0 image":              "--timeout takes a value above zero",
		"run --cpus NaN image":               "--cpus takes a value above zero",
		"run --name= image":                  "--name is empty",
		"run -e BELLGLASS_UNSET image":       "which is not set here",
		"run --mount type=bind,src=/a image": "--mount takes SOURCE",
		"run --volume ./here:/in image":      "a host folder needs --mount",
		"run --volume cache image":           "--volume takes NAME:TARGET",
		"run --volume cache:/in:z image":     "--volume takes NAME:TARGET",
		"run --tmpfs /a:size=50% image":      "--tmpfs takes PATH",
		"run --tmpfs /a:mode=4755 image":     "--tmpfs takes PATH",
		"run --tmpfs /a:uid=0 image":         "--tmpfs takes PATH",
		"run --max-output 1k image":          "--max-output needs --json",
		"run image --rm":                     "flags come first",
		"start --image-command image sh":     "contradict each other",
		"start --entrypoint image":           "need a command",
		"exec":                               "expected a sandbox and a command",
		"logs":                               "expected one sandbox",
		"volume rm":                          "expected a volume",
		"volume ls extra":                    "takes no arguments",
	} {
		var stderr strings.Builder
		status := Run(strings.Fields("bellglass "+line), nil, io.Discard, &stderr)
		assert.Contains(t, fmt.Sprint(line, ": ", status, " ", stderr.String()), ": 125 bellglass: ", want)
	}
}
