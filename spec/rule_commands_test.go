package spec_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/test/assert"
)

func (c *container) allowCommands(commands ...profiles.Command) {
	c.Profile.Commands.Allow = append([]profiles.Command{}, commands...)
}

// realImage has links of every kind. An entry is a link's target, or empty for a program.
func realImage(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	for name, target := range map[string]string{
		"usr/bin/box": "", "usr/bin/git": "", "usr/bin/rm": "", "opt/git": "", "tmp/git": "", "data/tool": "",
		"bin": "usr/bin", "usr/bin/echo": "box", "usr/bin/sh": "/bin/box", "usr/bin/tool": "../../data/tool",
		"usr/bin/loop": "loop", "usr/bin/out": "../../../../../../bin/true", "opt/deep/link": "/usr/bin", "srv/git": "/usr/bin/rm",
	} {
		path := filepath.Join(root, name)
		assert.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target == "" {
			assert.NoError(t, os.WriteFile(path, nil, 0o755))
		} else {
			assert.NoError(t, os.Symlink(target, path))
		}
	}
	return root
}

func TestCommandsAreJudgedByTheFileThatWouldRun(t *testing.T) {
	c := newContainer(t, ctr, profiles.Default)
	c.Host, c.Spec.Process.Args = spec.LocalHost(realImage(t)), []string{"echo"}
	c.mount("/data", "tmpfs", "tmpfs")
	c.allowCommands(profiles.Command{Path: "/bin/echo"}, profiles.Command{Path: "tool"}, profiles.Command{Path: "loop"}, profiles.Command{Path: "out"},
		profiles.Command{Path: "git", Args: []string{"status|log"}, Rest: `-\d`}, profiles.Command{Path: "git", Args: []string{}})
	r, err := spec.Harden(c.Request)
	assert.NoError(t, err)
	const other, missing, arguments = "does not allow the program", "no program of the image", "these arguments"
	for _, e := range []struct{ command, path, want string }{
		{"echo a b", "", "/bin/echo"},
		{"/usr/bin/../bin/echo", "", "/bin/echo"},
		{"./echo", "", "/bin/echo"},
		{"/opt/deep/link/../bin/git", "", "/usr/bin/git"},
		{"git", "/tmp:/usr/bin", "/usr/bin/git"},
		{"git log -1 -2", "", "/usr/bin/git"},
		{"sh", "", other}, // the same file as echo
		{"rm", "", other},
		{"git", "/opt:/usr/bin", other},
		{"/srv/git", "", other},
		{"/tmp/git", "", missing},
		{"/tmp/../usr/bin/git", "", missing},
		{"/usr/bin/rm/../git", "", missing},
		{"tool", "", missing}, // its link leads into a mount
		{"loop", "", missing},
		{"out", "", missing},
		{"git push", "", arguments},
		{"git logs", "", arguments},
		{"git log -1 -12", "", arguments},
		{"git log\n", "", arguments},
	} {
		exec, err := r.HardenExec(&specs.Process{Args: strings.Split(e.command, " "), Cwd: "/bin", Env: []string{"PATH=" + e.path}})
		if err == nil && exec.Process.Args[0] != e.want || err != nil && (e.want[0] == '/' || !strings.Contains(err.Error(), e.want)) {
			t.Errorf("%q: want %s, got %+v, %v", e.command, e.want, exec, err)
		}
	}
}

func TestCommandsListRefusesAMountInsideAVolume(t *testing.T) {
	for _, listed := range []bool{false, true} {
		c := newContainer(t, ctr, profiles.Default)
		c.Spec.Process.Args = []string{"sh"}
		if listed {
			c.Profile.Commands.Allow = []profiles.Command{{Path: "sh"}}
		}
		c.allow(c.host.dir("/srv", 1000), true)
		c.mount("/var", "bind", "/srv") // the scratch /var/tmp lands inside
		_, refusal := c.harden(t)
		expect(t, "refused", refusal != nil && strings.Contains(refusal.Error(), "inside the volume at /var"), listed)
	}
}

func TestTheHelperIsStartedOnlyWithVerbsThatHideNoCommand(t *testing.T) {
	const helper = "bellglass-init"
	image := realImage(t)
	assert.NoError(t, os.WriteFile(filepath.Join(image, "usr/bin", helper), nil, 0o755))
	for _, listed := range []bool{false, true} {
		harden := func(args ...string) (*spec.Result, error) {
			c := newContainer(t, ctr, profiles.Default)
			c.Host, c.Spec.Process.Args = spec.LocalHost(image), args
			if listed {
				c.allowCommands(profiles.Command{Path: helper}, profiles.Command{Path: "sh"}, profiles.Command{Path: "git"})
			}
			return spec.Harden(c.Request)
		}
		running, err := harden(helper)
		assert.NoError(t, err)
		_, err = running.HardenExec(&specs.Process{Args: []string{"/usr/bin/" + helper, "open", "unlisted"}, Cwd: "/"})
		expect(t, "a session of another program", err == nil, !listed)
		for words, allowed := range map[string]bool{
			"spawn git": true, "serve git": true, "shell sh -c LINE": true, "logs 1": true, "follow 1": true, "jobs": true, "kill 1 9": true,
			"pack a": true, "unpack a b": true, "seed a b": true, "spawn git tend": true,
			"open git": true, "attach 2": true, "steer": true, "file read a": true, "dial 80": true, "note diff": true, "open bellglass-init tend": false,
			"tend": false, "supervise 0": false, "remember 1": false, "other": false,
			"spawn bellglass-init tend": false, "serve bellglass-init spawn /bin/bellglass-init tend": false, "shell bellglass-init tend": false,
			"shell sh /app/run.sh LINE": false, "shell git -c LINE": false,
		} {
			args := strings.Fields("/usr/bin/" + helper + " " + words)
			_, err := harden(args...)
			expect(t, "a container of "+words, err == nil, allowed)
			_, err = running.HardenExec(&specs.Process{Args: args, Cwd: "/"})
			expect(t, "an exec of "+words, err == nil, allowed)
		}
	}
}
