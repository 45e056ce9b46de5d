package install

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/tomltext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

func section(plugin, name string) string {
	return fmt.Sprintf("[plugins.%q.containerd.runtimes.%s]", plugin, name)
}

func TestInstallThenUninstallRestoresTheBytes(t *testing.T) {
	const dropIn, extra = "etc/containerd/conf.d/bellglass.toml", "etc/containerd/conf.d/kata.toml"
	kata := func(plugin string) string { return section(plugin, "kata") + "\nruntime_type = 'kata' # ours\n" }
	type files = map[string]string
	for name, c := range map[string]struct {
		major  int
		files  files
		edited string
	}{
		"absent":           {2, nil, mainConfig},
		"empty":            {2, files{mainConfig: ""}, mainConfig},
		"version 2":        {1, files{mainConfig: "version = 2\n" + kata(criV2)}, mainConfig},
		"version 3":        {2, files{mainConfig: "version = 3\n" + kata(criV3)}, mainConfig},
		"version 4":        {2, files{mainConfig: "version = 4\n" + kata(criV3)}, mainConfig},
		"CRLF":             {2, files{mainConfig: "version = 3\r\n# no line end"}, mainConfig},
		"byte order mark":  {2, files{mainConfig: "\ufeffversion = 3\n"}, mainConfig},
		"imports a folder": {2, files{mainConfig: "version = 3\nimports = ['conf.d/*.toml']\n", extra: "version = 3\n" + kata(criV3)}, dropIn},
		"imports a file":   {2, files{mainConfig: "version = 3\nimports = ['conf.d/kata.toml']\n", extra: "version = 3\n" + kata(criV3)}, mainConfig},
		"imports under 1":  {1, files{mainConfig: "version = 2\nimports = ['conf.d/*.toml']\n"}, mainConfig},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, c.files)
			m.containerd.Major = c.major
			before := m.snapshot()
			assert.NoError(t, m.install(Options{Target: Target{DryRun: true}}))
			m.expect(before, "after a dry run")

			assert.NoError(t, m.install(Options{}))
			edited := m.read(c.edited)
			table, err := tomltext.Decode([]byte(edited))
			assert.NoError(t, err)
			handler := tomltext.Lookup(table, "plugins", map[int]string{1: criV2, 2: criV3}[c.major], "containerd", "runtimes", "bellglass")
			assert.Equal(t, "the type", fmt.Sprint(handler["runtime_type"]), wire.Runtime)
			assert.Equal(t, "the program at runtime_path", m.read(strings.TrimPrefix(fmt.Sprint(handler["runtime_path"]), m.root)), wire.ShimProgram)
			for name, text := range c.files {
				if got := m.read(name); !strings.HasPrefix(got, strings.TrimPrefix(text, "\ufeff")) || name != c.edited && got != text {
					t.Errorf("%s became %q", name, got)
				}
			}
			if crlf := strings.Count(edited, "\r\n"); crlf > 0 && crlf != strings.Count(edited, "\n") {
				t.Errorf("the line ends are mixed: %q", edited)
			}

			installed := m.snapshot()
			assert.NoError(t, m.install(Options{}))
			m.expect(installed, "after a second install")
			m.uninstall()
			m.expect(before, "after uninstall")
		})
	}
}

func TestUninstallKeepsLaterEdits(t *testing.T) {
	m := newMachine(t, map[string]string{mainConfig: "version = 3\n"})
	assert.NoError(t, m.install(Options{}))
	m.write(mainConfig, strings.Replace(m.read(mainConfig), endMark, "[debug]\nlevel = 'warn'\n"+endMark, 1))
	m.uninstall()
	assert.Equal(t, "the config", m.read(mainConfig), "version = 3\n\n[debug]\nlevel = 'warn'\n")
}

func TestConfigsThatAreLeftAlone(t *testing.T) {
	for says, text := range map[string]string{
		"CRI plugin is disabled":         "disabled_plugins = ['" + criV2 + "']\n",
		"which is left as it is":         section(criV3, "bellglass") + "\nruntime_type = '" + wire.Runtime + "'\n",
		"(hint: rename or remove it)":    section(criV3, "bellglass") + "\nruntime_type = 'kata'\n",
		"gone.toml, which does not":      "imports = ['gone.toml']\n",
		"is not valid TOML: line 2":      "oops\n",
		"containerd 2.x rejects":         "root = 7\n",
		"add these settings by hand, th": "plugins = {}\n",
	} {
		m := newMachine(t, map[string]string{mainConfig: "version = 3\n" + text})
		var out strings.Builder
		err := m.install(Options{Target: Target{Out: &out}})
		assert.Contains(t, fmt.Sprint(&out, err), says)
		assert.Equal(t, "the config", m.read(mainConfig), "version = 3\n"+text)
	}
}

func TestGeneratedConfigIsEditedThroughItsTemplate(t *testing.T) {
	for _, c := range []struct {
		major                     int
		generated, plugin, begins string
		template                  string
	}{
		{1, "version = 2\n", criV2, baseTemplate, "etc/containerd/config.toml.tmpl"},
		{2, "version = 3\n", criV3, baseTemplate, "etc/containerd/config-v3.toml.tmpl"},
		{2, "version = 3\n", criV3, baseTemplate + "{{/* ours */}}\n", "etc/containerd/config-v3.toml.tmpl"},
	} {
		m := newMachine(t, map[string]string{mainConfig: c.generated})
		m.containerd.Major, m.containerd.Generated = c.major, true
		if c.begins != baseTemplate {
			m.write(c.template, c.begins)
		}
		before := m.snapshot()
		assert.NoError(t, m.install(Options{}))
		assert.Equal(t, "the generated config", m.read(mainConfig), c.generated)
		added, kept := strings.CutPrefix(m.read(c.template), c.begins)
		assert.Equal(t, "the template's beginning is kept", kept, true)
		assert.Contains(t, added, section(c.plugin, "bellglass"))

		m.write(mainConfig, c.generated+added) // as k3s does at its next start
		installed := m.snapshot()
		assert.NoError(t, m.install(Options{}))
		m.expect(installed, "after a second install")
		m.uninstall()
		m.write(mainConfig, c.generated)
		m.expect(before, "after uninstall")
	}
}
