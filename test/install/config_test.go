//go:build e2e

package install

import (
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/tomltext"
	"github.com/bellglass/bellglass/test/assert"
)

const (
	bom = "\uFEFF"
	// In these configs the administrator has set the pause image, which must
	// still be in force afterwards.
	pause   = "example.test/pause:7"
	criV2   = "[plugins.\"io.containerd.grpc.v1.cri\"]\nsandbox_image = \"" + pause + "\" # ours\n"
	criV3   = "[plugins.'io.containerd.cri.v1.images'.pinned_images]\nsandbox = '" + pause + "'\n"
	version = "# Our node.\nversion = 2\n"
	dropIn  = "/etc/containerd/conf.d/bellglass.toml"
)

func (m *machine) isContainerd1() bool {
	return !strings.Contains(m.Host(m.t, "containerd --version"), "/v2 ")
}

// runtimes returns the handlers as containerd itself reads the config, and all
// of its dump.
func (m *machine) runtimes(config string) (tomltext.Table, string) {
	m.t.Helper()
	dump := m.Host(m.t, `containerd --config "$0" config dump`, config)
	table, err := tomltext.Decode([]byte(dump))
	if err != nil {
		m.t.Fatal(err)
	}
	plugin := "io.containerd.cri.v1.runtime"
	if m.isContainerd1() {
		plugin = "io.containerd.grpc.v1.cri"
	}
	return tomltext.Lookup(table, "plugins", plugin, "containerd", "runtimes"), dump
}

func (m *machine) expectHandler(config string) (dump string) {
	m.t.Helper()
	runtimes, dump := m.runtimes(config)
	if tomltext.Lookup(runtimes, "bellglass")["runtime_type"] != "io.containerd.bellglass.v1" ||
		tomltext.Lookup(runtimes, "runc")["runtime_type"] != "io.containerd.runc.v2" {
		m.t.Fatalf("want the handlers bellglass and runc, got %v", runtimes)
	}
	return dump
}

func TestRealWorldConfigs(t *testing.T) {
	t.Parallel()
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	cases := []struct {
		name, main, script string
		keepsPause, only2  bool
		dropIn             bool // under containerd 2
	}{
		{name: "absent"},
		{name: "empty", script: "mkdir /etc/containerd && touch " + mainConfig},
		{name: "only comments", main: "# nothing yet"},
		{name: "no version line", main: "[plugins.cri]\nstream_server_port = \"7\"\n"},
		{name: "no version line or plugins", main: "oom_score = 0\n"},
		{name: "version 2", main: version + criV2, keepsPause: true},
		{name: "version 3", main: "version = 3\n" + criV3, keepsPause: true, only2: true},
		{name: "no last newline", main: version + strings.TrimSpace(criV2), keepsPause: true},
		{name: "CRLF", main: crlf(version + criV2), keepsPause: true},
		{name: "BOM", main: bom + crlf(version+criV2), keepsPause: true},
		{name: "default dump", script: "mkdir /etc/containerd && containerd config default >" + mainConfig},
		{name: "private file", main: version + criV2, script: "chmod 640 $0 && chown 0:7 $0", keepsPause: true},
		{name: "a link", main: version + criV2, script: "mkdir /etc/elsewhere && mv $0 /etc/elsewhere && ln -s ../elsewhere/config.toml $0", keepsPause: true},
		{name: "imports nothing yet", main: version + "imports = ['conf.d/*.toml']\n" + criV2, keepsPause: true, dropIn: true},
		{
			name: "imports the CRI section", main: version + "imports = ['/etc/containerd/conf.d/*.toml']\n",
			script: "mkdir /etc/containerd/conf.d && printf %s \"$1\" >/etc/containerd/conf.d/cri.toml", keepsPause: true, dropIn: true,
		},
		{
			name: "imports one file", main: version + "imports = ['cri.toml']\n",
			script: "printf %s \"$1\" >/etc/containerd/cri.toml", keepsPause: true,
		},
	}
	eachContainerd(t, func(t *testing.T, dir string) {
		shared := stoppedMachine(t, nil, dir)
		old := shared.isContainerd1()
		for _, c := range cases {
			if c.only2 && old {
				continue
			}
			t.Run(c.name, func(t *testing.T) {
				m := &machine{Bed: shared.Bed, t: t, flags: shared.flags}
				m.Host(t, "rm -rf /etc/containerd /etc/elsewhere /var/lib/bellglass "+prefix)
				if c.main != "" {
					m.Write(t, mainConfig, c.main)
				}
				m.Host(t, c.script, mainConfig, version+criV2)
				before := m.snapshot()

				assert.Contains(t, m.install("--dry-run").OK(t), "+++ /etc/", `+  runtime_type = "io.containerd.bellglass.v1"`)
				m.expectSnapshot(before, "after a dry run")

				m.install().OK(t)
				if dump := m.expectHandler(mainConfig); c.keepsPause {
					assert.Contains(t, dump, pause)
				}
				text := m.Read(t, mainConfig)
				assert.Contains(t, text, strings.TrimPrefix(c.main, bom))
				if strings.Contains(c.main, "\r") && strings.Count(text, "\r\n") != strings.Count(text, "\n") {
					t.Errorf("mixed line endings in %q", text)
				}
				if c.dropIn && !old {
					assert.Contains(t, m.Read(t, dropIn), "runtimes.bellglass")
					if text != c.main {
						t.Errorf("a drop-in was possible, but the main file became:\n%s", text)
					}
				}

				installed := m.snapshot()
				assert.Contains(t, m.install().OK(t), "Nothing to change")
				m.uninstall("--dry-run").OK(t)
				m.expectSnapshot(installed, "after a second install and a dry run")

				m.uninstall().OK(t)
				m.expectSnapshot(before, "after uninstall")
			})
		}
	})
}

func TestUninstallKeepsLaterEdits(t *testing.T) {
	t.Parallel()
	const added = "[debug]\nlevel = 'warn' # later\n"
	for name, edit := range map[string]string{
		"at the end":           `printf %s "$1" >>$0`,
		"between our lines":    `sed -i '$d' $0 && printf '%s# End of bellglass'"'"'s lines.\n' "$1" >>$0`,
		"rewritten by a tool":  `printf %s "$1" >>$0 && containerd config dump >/etc/dump && sed '/^imports/d' /etc/dump >$0`,
		"then installed again": `printf %s "$1" >>$0 && sed -i /runtime_path/d $0 && ` + cli + " install --from " + download + " --prefix " + prefix,
	} {
		t.Run(name, func(t *testing.T) {
			m := stoppedMachine(t, map[string]string{mainConfig: version + criV2})
			m.install().OK(t)
			m.Host(t, edit, mainConfig, added)
			m.uninstall().OK(t)
			_, dump := m.runtimes(mainConfig)
			assert.Contains(t, dump, "level = 'warn'", pause)
			if text := m.Read(t, mainConfig); strings.Contains(text, "bellglass") {
				t.Errorf("the config still names bellglass:\n%s", text)
			}
		})
	}
}

func TestConfigsThatAreLeftAlone(t *testing.T) {
	t.Parallel()
	const runtimes = `[plugins."io.containerd.grpc.v1.cri".containerd.runtimes`
	for name, c := range map[string]struct {
		config, says string
		fails        bool
	}{
		"Docker's":         {config: `disabled_plugins = ["cri"]`, says: "CRI plugin is disabled"},
		"own handler":      {config: version + runtimes + ".bellglass]\nruntime_type = 'io.containerd.bellglass.v1'\n", says: "pod_annotations"},
		"name taken":       {config: version + runtimes + ".bellglass]\nruntime_type = 'other'\n", says: "rename or remove", fails: true},
		"broken":           {config: version + "[plugins\n", says: mainConfig + " is not valid TOML: line 3", fails: true},
		"wrong type":       {config: version + "\n\noom_score = 'low'\n", says: "row 5", fails: true},
		"too new":          {config: "version = 99\n", says: "rejects " + mainConfig, fails: true},
		"missing import":   {config: version + "imports = ['gone.toml']\n", says: "/etc/containerd/gone.toml, which does not exist", fails: true},
		"all inline table": {config: version + "plugins = {}\n", says: "add these settings by hand", fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			m := stoppedMachine(t, map[string]string{mainConfig: c.config})
			before := m.snapshot()
			if c.fails {
				m.install().Fails(t, c.says)
			} else {
				assert.Contains(t, m.install().OK(t), c.says)
				if got := m.Read(t, mainConfig); got != c.config {
					t.Errorf("the config became:\n%s", got)
				}
				m.uninstall().OK(t)
			}
			m.expectSnapshot(before, "in the end")
		})
	}
}

// The test does k3s's part, which is to put its own config where the template
// says "base".
func TestK3sTemplate(t *testing.T) {
	t.Parallel()
	const (
		base    = "version = 3\n" + criV3
		extends = `{{ template "base" . }}`
	)
	for name, c := range map[string]struct{ dataDir, own string }{
		"no template":                   {"/var/lib/rancher/k3s", ""},
		"own template, with --data-dir": {"/var/lib/elsewhere", extends + "\n[debug]\nlevel = 'warn'\n"},
	} {
		t.Run(name, func(t *testing.T) {
			generated, template, own := c.dataDir+"/agent/etc/containerd/config.toml", c.dataDir+"/agent/etc/containerd/config-v3.toml.tmpl", c.own
			m := stoppedMachine(t, map[string]string{generated: base})
			m.flags = append(m.flags, "--containerd-config", generated)
			if own != "" {
				m.Write(t, template, own)
			}
			before := m.snapshot()
			m.install().OK(t)
			assert.Contains(t, m.install().OK(t), "Nothing to change")
			if m.Read(t, generated) != base {
				t.Error("the generated config was edited")
			}
			assert.Contains(t, m.Read(t, template), own)

			m.Write(t, generated, strings.Replace(m.Read(t, template), extends, base, 1))
			assert.Contains(t, m.expectHandler(generated), pause)
			assert.Contains(t, m.install().OK(t), "Nothing to change")

			m.uninstall().OK(t)
			m.Write(t, generated, base)
			m.expectSnapshot(before, "after uninstall")
		})
	}
}
