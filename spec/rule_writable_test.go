package spec_test

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/test/assert"
)

func layerPaths(r *spec.Result) (paths []string) {
	for _, layer := range r.Layers.Folders {
		paths = append(paths, layer.Path)
	}
	return paths
}

func (c *container) files(names ...string) {
	for _, name := range names {
		c.host.image[name] = ""
	}
}

func (c *container) volume(destination string) {
	c.allow(c.host.dir("/srv", 1000), true)
	c.mount(destination, "bind", "/srv")
}

func (c *container) listCommand(command profiles.Command) {
	c.Profile.Commands.Allow, c.Spec.Process.Args = []profiles.Command{{Path: "sh"}, command}, []string{"sh"}
	c.Spec.Process.Cwd = "/app"
}

type fakeCatalog map[string]specs.Mount

func (fakeCatalog) Labels() (own spec.Labels, all []spec.Labels) { return nil, nil }

func (fakeCatalog) DeclaredVolumes() []string { return []string{"/declared"} }
func (f fakeCatalog) View(key string) (specs.Mount, bool) {
	view, ok := f[key]
	return view, ok
}

func TestWhichFoldersBecomeLayers(t *testing.T) {
	for name, e := range map[string]struct {
		edit func(*container)
		want string
	}{
		"nothing special":    {unchanged, "/root /run"},
		"an image's own":     {func(c *container) { c.files("/var/log/x", "/var/cache/x", "/tmp/x") }, "/root /run /tmp /var/cache /var/log"},
		"a declared volume":  {func(c *container) { c.Catalog = fakeCatalog{} }, "/declared /root /run"},
		"one inside another": {func(c *container) { c.Spec.Process.Cwd = "/go/src/x"; c.setenv("GOPATH=/go:relative:/go-2") }, "/go /go-2 /root /run"},
		"below /usr":         {func(c *container) { c.Spec.Process.Cwd = "/usr/src/app"; c.setenv("CARGO_HOME=/usr/local/cargo") }, "/root /run /usr/local/cargo /usr/src/app"},
		"prefixes on PATH": {func(c *container) {
			c.files("/opt/venv/pyvenv.cfg", "/opt/conda/conda-meta/x", "/opt/plain/bin/x", "/usr/local/conda-meta/x")
			c.setenv("PATH=/opt/venv/bin/:/opt/conda/bin:/opt/plain/bin:/usr/local/bin")
		}, "/opt/conda /opt/venv /root /run"},
		"a link to a system folder":      {func(c *container) { c.host.imageLinks["/app"] = "/usr/bin"; c.Spec.Process.Cwd = "/app" }, "/root /run"},
		"a system folder's link":         {func(c *container) { c.host.imageLinks["/lib"] = "/app/lib"; c.Spec.Process.Cwd = "/app" }, "/root /run"},
		"inside where such a link leads": {func(c *container) { c.host.imageLinks["/lib"] = "/app"; c.Spec.Process.Cwd = "/app/x" }, "/root /run"},
		"a file":                         {func(c *container) { c.files("/app"); c.setenv("GOPATH=/app") }, "/root /run"},
		"inside a volume":                {func(c *container) { c.volume("/work"); c.Spec.Process.Cwd = "/work/x" }, "/root /run"},
		"inside the caller's tmpfs":      {func(c *container) { c.mount("/root", "tmpfs", "tmpfs"); c.setenv("GOPATH=/root/go") }, "/run"},
		"beside a listed program":        {func(c *container) { c.listCommand(profiles.Command{Path: "git"}) }, "/app /root /run"},
		"a listed program":               {func(c *container) { c.files("/app/tool"); c.listCommand(profiles.Command{Path: "/app/tool"}) }, "/root /run"},
		"a link to a listed program": {func(c *container) {
			c.files("/app/tool")
			c.host.imageLinks["/usr/bin/tool"] = "/app/tool"
			c.listCommand(profiles.Command{Path: "tool"})
		}, "/root /run"},
		"a listed program's interpreter": {func(c *container) {
			c.host.image["/usr/bin/tool"], c.host.image["/app/python"] = "#!/app/python -u\n", ""
			c.listCommand(profiles.Command{Path: "tool"})
		}, "/root /run"},
		"a listed script": {func(c *container) {
			c.files("/app/main.sh")
			c.listCommand(profiles.Command{Path: "sh", Args: []string{`main\.sh`}})
		}, "/root /run"},
		"a place searched before that interpreter": {func(c *container) {
			c.host.image["/usr/bin/tool"] = "#!/usr/bin/env sh\n"
			c.setenv("PATH=/go/bin:/usr/bin:/bin:/later/bin", "GOPATH=/go:/later")
			c.listCommand(profiles.Command{Path: "tool"})
		}, "/app /later /root /run"},
		"scripts that a pattern names": {func(c *container) {
			c.files("/app/sub/build.sh")
			c.setenv("GOPATH=/app/sub:/go")
			c.listCommand(profiles.Command{Path: "sh", Args: []string{`/app/(sub/build|test)\.sh`}})
		}, "/go /root /run"},
		"a pattern that names no file": {func(c *container) {
			c.files("/app/x")
			c.listCommand(profiles.Command{Path: "git", Args: []string{"clone|fetch", "https://.*"}})
		}, "/app /root /run"},
		"turned off": {func(c *container) { c.Profile.Scratch.Layers = profiles.Room{} }, ""},
		"only those named": {func(c *container) {
			c.Profile.Scratch.Layers, c.Profile.Scratch.Writable = profiles.Room{}, []string{"/x"}
		}, "/x"},
		"a read-only root":          {func(c *container) { c.Spec.Root.Readonly, c.Profile.Scratch.Writable = true, []string{"/x"} }, ""},
		"a host folder as the root": {func(c *container) { c.allow(c.host.dir("/srv", 0), false); c.Spec.Root.Path = "/srv" }, ""},
		"on disk":                   {func(c *container) { c.Profile.Scratch.Disk = units.GiB }, "/root /run /tmp /var/tmp"},
	} {
		c := newContainer(t, ctr, profiles.Default)
		e.edit(c)
		expect(t, name, strings.Join(layerPaths(c.mustHarden(t)), " "), e.want)
	}
}

func TestImagesLinksLeadNoWritableMountToASystemFolder(t *testing.T) {
	for _, link := range []string{"/run", "/dev/shm", "/var/tmp", "/home/sandbox"} {
		c := newContainer(t, ctr, profiles.Default)
		c.host.imageLinks[link] = "/etc"
		c.volume("/etc/agent")
		expect(t, "the mount to which "+link+" leads", mountAt(c.mustHarden(t), "/etc").Type, "")
	}
	for _, e := range []struct {
		link, access string
		refused      bool
	}{{"/data", "rw", true}, {"/dev/shm", "rw", true}, {"/data", "ro", false}, {"/lib", "rw", false}} {
		c := newContainer(t, ctr, profiles.Default)
		c.host.imageLinks[e.link] = "/usr/lib"
		c.mount(e.link, "tmpfs", "tmpfs", e.access)
		_, refusal := c.harden(t)
		expect(t, e.link+" "+e.access, refusal != nil && strings.Contains(refusal.Error(), "to the system folder /usr/lib"), e.refused)
	}
}

func TestTangledSystemFolderIsRefused(t *testing.T) {
	c := newContainer(t, ctr, profiles.Default)
	c.host.imageLinks["/boot"] = strings.Repeat("/", 4000) + "app"
	_, refusal := c.harden(t)
	expect(t, "refused", refusal != nil && strings.Contains(refusal.Error(), "cannot resolve /boot in the image"), true)
}

func TestHomeIsWhereAVolumeUnderItGetsWritten(t *testing.T) {
	for name, e := range map[string]struct {
		profile  string
		uid      uint32
		readOnly bool
		volume   string
		want     string
	}{
		"root":                       {profiles.Default, 0, false, "/root/.agent", "/root"},
		"the image's user":           {profiles.Default, 1000, false, "/home/node/.agent", "/home/node"},
		"a user with no entry":       {profiles.Default, 5, false, "/mnt", "/home/sandbox"},
		"a volume in the spare home": {profiles.Default, 0, false, "/home/sandbox/.agent", "/home/sandbox"},
		"a read-only root":           {profiles.Default, 0, true, "/root/.agent", "/root"},
		"no volume there":            {profiles.Default, 0, true, "/mnt", "/home/sandbox"},
		"strict":                     {profiles.Strict, 0, false, "/root/.agent", "/root"},
	} {
		c := newContainer(t, ctr, e.profile)
		c.Spec.Process.User.UID, c.Spec.Root.Readonly = e.uid, e.readOnly
		c.volume(e.volume)
		if env := c.mustHarden(t).Spec.Process.Env; !slices.Contains(env, "HOME="+e.want) {
			t.Errorf("%s: got %q, want the home %s", name, env, e.want)
		}
	}
}

func TestParentsOfAMountInALayerAreMade(t *testing.T) {
	c := newContainer(t, ctr, profiles.Default)
	c.volume("/root/.config/agent")
	c.host.imageLinks["/etc/hosts"] = "/run/net/hosts"
	r := c.mustHarden(t)
	expect(t, "in the home", r.Layers.Folders[0].Dirs, []string{".config"})
	expect(t, "in /run", r.Layers.Folders[1].Dirs, []string{"net"})
	expect(t, "the generated file", strings.Contains(fileAt(t, r, "/run/net/hosts"), "localhost"), true)
}

func TestSizesFollowTheMemoryUnlessGiven(t *testing.T) {
	harden := func(memory int64, edit func(*container)) *spec.Result {
		c := newContainer(t, ctr, profiles.Default)
		c.Spec.Linux.Resources = &specs.LinuxResources{Memory: &specs.LinuxMemory{Limit: new(memory * mib)}}
		edit(c)
		return c.mustHarden(t)
	}
	tmpfs := func(size string) func(*container) {
		return func(c *container) { c.mount("/tmp", "tmpfs", "tmpfs", "size="+size) }
	}
	for want, r := range map[string]*spec.Result{
		"size=1073741824,": harden(4096, unchanged),
		"size=67108864,":   harden(512, tmpfs("64m")),
		"size=419430400,":  harden(576, tmpfs("400m")),
		"size=2147483648,": harden(4096, tmpfs("2g")),
		"size=1258291200,": harden(2048, func(c *container) { c.Profile.Scratch.Tmp = profiles.Room{Size: 1200 * units.MiB} }),
	} {
		if got := optionsAt(r, "/tmp"); !strings.Contains(got, want) {
			t.Errorf("/tmp has %s, want %s", got, want)
		}
	}
	expect(t, "the layers under 4 GiB", harden(4096, unchanged).Layers.Size, 1536*mib)
	expect(t, "on disk", harden(64, func(c *container) { c.Profile.Scratch.Disk = units.GiB }).Layers.Size, 1024*mib)
}

func TestToolsAreSuitedToTheImage(t *testing.T) {
	python := func(c *container) {
		c.files("/usr/local/bin/python3.13", "/usr/local/lib/python3.13/json/__init__.py")
		c.host.imageLinks["/usr/local/bin/python3"] = "/usr/local/bin/python3.13"
	}
	for name, e := range map[string]struct {
		edit     func(*container)
		variable string
		set      bool
	}{
		"no bytecode":      {python, "PYTHONPYCACHEPREFIX", true},
		"bytecode":         {func(c *container) { python(c); c.files("/usr/local/lib/python3.13/json/__pycache__/x") }, "PYTHONPYCACHEPREFIX", false},
		"listed Python":    {func(c *container) { python(c); c.listCommand(profiles.Command{Path: "python3"}) }, "PYTHONPYCACHEPREFIX", false},
		"the system's npm": {func(c *container) { c.files("/usr/bin/npm") }, "NPM_CONFIG_PREFIX", true},
		"nvm":              {func(c *container) { c.setenv("NVM_DIR=/usr/local/share/nvm") }, "NPM_CONFIG_PREFIX", false},
		"an .npmrc":        {func(c *container) { c.host.image["/root/.npmrc"] = "fund=false\nprefix=~/npm\n" }, "NPM_CONFIG_PREFIX", false},
	} {
		c := newContainer(t, ctr, profiles.Default)
		e.edit(c)
		expect(t, name, strings.Contains(strings.Join(c.mustHarden(t).Spec.Process.Env, " "), e.variable+"="), e.set)
	}
}

func TestNerdctlsOwnHostFilesCannotBeForged(t *testing.T) {
	view := specs.Mount{Type: "overlay", Options: []string{"index=off", "lowerdir=/s/2/fs:/s/1/fs"}}
	program := func(source string, mode fs.FileMode) func(*container) {
		return func(c *container) {
			c.Spec.Process.Args = []string{"/sbin/tini", "--", "sh"}
			c.mount("/sbin/tini", "bind", c.host.add(source, spec.HostFile{Mode: mode}), "bind", "ro")
		}
	}
	for name, e := range map[string]struct {
		edit func(*container)
		runs bool
	}{
		"--init":                 {program("/usr/bin/tini", 0o755), true},
		"another file":           {program("/usr/bin/tool", 0o755), false},
		"a private file":         {program("/root/tini", 0o700), false},
		"an image of two layers": {func(c *container) { c.mount("/mnt", "overlay", "overlay", append(view.Options, "ro")...) }, true},
		"other layers":           {func(c *container) { c.mount("/mnt", "overlay", "overlay", "lowerdir=/etc:/s/1/fs") }, false},
		"an image of one layer":  {func(c *container) { c.bind(c.host.dir("/s/1/fs", 0), "ro") }, true},
		"another snapshot":       {func(c *container) { c.bind(c.host.dir("/s/3/fs", 0), "ro") }, false},
		"a part of an image":     {func(c *container) { c.bind(c.host.dir("/var/lib/nerdctl/image-mounts/two/etc", 0), "ro") }, true},
		"a part of no view":      {func(c *container) { c.bind(c.host.dir("/var/lib/nerdctl/image-mounts/none/etc", 0), "ro") }, false},
	} {
		c := newContainer(t, nerdctl, profiles.Default)
		c.Catalog = fakeCatalog{"two": view, "one": {Type: "bind", Source: "/s/1/fs"}}
		c.annotate("nerdctl/image-mount-snapshots", `["none", "one", "two"]`)
		e.edit(c)
		_, refusal := c.harden(t)
		expect(t, name, refusal == nil, e.runs)
	}
}

func TestChangesQuoteNoValueOfTheEnvironment(t *testing.T) {
	c := newContainer(t, ctr, profiles.Default)
	c.files("/go/bin/tool")
	c.setenv("HOME=/s3cret", "GOPATH=/go:/opt/s3cret", "CARGO_HOME=/usr/bin/s3cret")
	r := c.mustHarden(t)
	exec, err := r.HardenExec(&specs.Process{Args: []string{"sh"}, User: r.Spec.Process.User})
	assert.NoError(t, err)
	told := fmt.Sprint(r.Changes, exec.Changes)
	assert.Contains(t, told, "/go is writable", "$GOPATH is writable", "$HOME is writable", "$CARGO_HOME (named by CARGO_HOME) stays read-only")
	if strings.Contains(told, "s3cret") {
		t.Errorf("the changes hold a value of the environment: %s", told)
	}
}
