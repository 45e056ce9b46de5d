package profiles

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/seccomp"
	"github.com/bellglass/bellglass/test/assert"
)

const everyKey = `version = 1
extends = "strict"
description = "Bäut"

[limits]
memory = "4GiB"
default_memory = "1GiB"
processes = 512
default_processes = 64
cpus = 1.5
open_files = 4096
timeout = "1h30m"

[scratch]
exec = true
tmp = "1GiB"
home = "2GiB"
var_tmp = "3MiB"
shm = "4MiB"
tmpfs = "5MiB"
empty_dir = "disk"

[syscalls]
groups = ["files", "memory"]
allow = ["ptrace", "@exec"]
deny = ["memfd_create"]

[mounts]
allow = [{ path = "/srv/Work/", writable = true }, "/opt//data"]
keep_tokens = true

[commands]
allow = ["/bin/ls", { path = "git", args = ['log|show'], rest = '-\d' }, { path = "id", args = [] }]

[audit]
syscalls = "all"
`

var everyKeyProfile = &Profile{
	Name: "p", Description: "Bäut",
	Limits: Limits{
		Memory: 4 * units.GiB, DefaultMemory: units.GiB, Processes: 512, DefaultProcesses: 64, CPUs: 1.5, OpenFiles: 4096, Timeout: 90 * time.Minute,
	},
	Scratch: Scratch{Exec: true, Tmp: Room{Size: units.GiB}, Home: Room{Size: 2 * units.GiB}, VarTmp: Room{Size: 3 * units.MiB}, Shm: Room{Size: 4 * units.MiB}, Tmpfs: Room{Size: 5 * units.MiB}, Layers: AutoLayers},
	Syscalls: seccomp.Policy{
		Groups: []seccomp.Group{seccomp.Files, seccomp.Memory, seccomp.Exec}, Allow: []string{"ptrace"}, Deny: []string{"memfd_create"},
	},
	Mounts:   Mounts{Allow: []HostPath{{"/srv/Work", true}, {"/opt/data", false}}, KeepTokens: true},
	Commands: Commands{Allow: []Command{{Path: "/bin/ls"}, {"git", []string{"log|show"}, `-\d`}, {Path: "id", Args: []string{}}}},
	Audit:    Audit{RecordAll},
}

func TestFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	inUTF16 := func(order binary.ByteOrder) string {
		data, err := binary.Append(nil, order, utf16.Encode([]rune("\ufeff"+everyKey)))
		assert.NoError(t, err)
		return string(data)
	}
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(everyKey) }
	for name, text := range map[string]string{
		"clean":            everyKey,
		"BOM":              "\ufeff" + everyKey,
		"CRLF":             replace("\n", "\r\n"),
		"CR":               replace("\n", "\r"),
		"UTF-16LE":         inUTF16(binary.LittleEndian),
		"UTF-16BE":         inUTF16(binary.BigEndian),
		"loose spacing":    replace("\n", " \t\n\n  "),
		"no final newline": strings.TrimSpace(everyKey),
		"letter case":      replace("version", "Version", "[limits]", "[LIMITS]", "strict", "Strict", "ptrace", "PTRACE", "@exec", "@Exec", "disk", "Disk", "1h30m", "1H30M"),
		"dashes in keys":   replace("open_files", "open-files"),
		"quoted values":    replace("= 512", `= "512"`, "= true", `= "true"`, "= 1\n", "= \"1\"\n"),
		"other units":      replace("4GiB", "4096m", "1.5", `"1500m"`, "1h30m", "1 hour 30 min", `"3MiB"`, "3_145_728", "= 4096", "= 4096.0"),
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(everyKeyProfile, parse(t, text)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestProfileErrors(t *testing.T) {
	// Each text follows the version, so its first line is line 2.
	for text, want := range map[string][]string{
		"[limits]\n\nmemroy = \"1g\"":                          {"p.toml:4: limits: unknown key \"memroy\"", `did you mean "memory"?`},
		"[limit]":                                              {"p.toml:2:", `did you mean "limits"?`},
		"limits.colour = 1":                                    {"p.toml:2:", "use one of cpus,"},
		"memory = \"1g\"":                                      {"p.toml:2:", "belongs under [limits]"},
		"[limits]\nextends = \"strict\"":                       {"p.toml:3:", "above the first [table]"},
		"default_profile = \"strict\"":                         {"in config.toml"},
		"[commands]\nallow = ['git log']":                      {"p.toml:3:", "not a program"},
		"[commands]\nallow = ['bin/git']":                      {"whole path"},
		"[commands]\nallow = [{ args = [] }]":                  {"the path is missing"},
		"[commands]\nallow = [{ path = 'a', rest = 'a)|(b' }]": {"regular expression"},
		"[audit]\nsyscalls = 'deny'":                           {"unknown choice", "denied"},
		"[audit]\nmax_size = '8m'":                             {"in config.toml"},
		"extends = \"strcit\"":                                 {"p.toml:2: extends: unknown profile", `did you mean "strict"?`},
		"extends = \"../x\"":                                   {"not a profile's name"},
		"extends = [\"strict\"]":                               {"expected text, found a list"},
		"extends = 'strict.'":                                  {`did you mean "strict"?`},
		"```":                                                  {"p.toml:2:", "Markdown code fence"},
		"limits = 3":                                           {"expected a table"},
		"[limits]\nmemory = 512MiB":                            {"p.toml:3: invalid TOML", "need quotes"},
		"[limits]\nmemory = “1g”":                              {"p.toml:3:", "curly quotes"},
		"[limits]\nmemory\u00a0= \"1g\"":                       {"p.toml:3:", "no-break space"},
		"[limits]\ncpus = 1\ncpus = 2":                         {"p.toml:4:", "already", "once"},
		"[limits]\nCPUS = 1\ncpus = 2":                         {"p.toml:4:", `also set as "CPUS"`},
		"# note\rlimits.cpus = 2\n":                            {"p.toml:2: invalid TOML"},
		"[limits]\nmemory = \"4 gigs\"":                        {"p.toml:3: limits.memory: unknown unit \"gigs\"", "512MiB"},
		"[limits]\nmemory = 512":                               {"512 bytes, and the least is 32MiB"},
		"[limits]\nmemory = 0":                                 {`"none"`},
		"[limits]\ndefault_memory = \"none\"":                  {"p.toml:3:", "no limit on memory"},
		"[limits]\ndefault_processes = \"none\"":               {"no limit on processes"},
		"[limits]\nprocesses = 8\ndefault_processes = 9":       {"p.toml:4:", "9 is above the ceiling of 8"},
		"extends = \"strict\"\nlimits.memory = \"none\"":       {"p.toml:3:", "no limit on memory"},
		"extends = \"strict\"\nlimits.default_memory='1g'":     {"1GiB is above the ceiling of 512MiB"},
		"[limits]\nprocesses = -1":                             {"from 1 to 1000000"},
		"[limits]\nprocesses = 1.5":                            {"whole number"},
		"[limits]\nopen_files = \"none\"":                      {"from 16 to"},
		"[limits]\ncpus = nan":                                 {"not a number of CPUs"},
		"[limits]\ncpus = \"0,5\"":                             {"not a number of CPUs"},
		"[limits]\ntimeout = \"soon\"":                         {`"soon" is not a length of time`, "unit"},
		"[limits]\ntimeout = \"1 0s\"":                         {"not a length of time"},
		"[limits]\ntimeout = \"0s\"":                           {"less than 1ms", `"none"`},
		"[scratch]\ntmp = \"none\"":                            {"not a size"},
		"[scratch]\ntmpfs = \"\"":                              {"not a size"},
		"[scratch]\nempty_dir = \"none\"":                      {`or "disk"`},
		"[scratch]\nexec = \"no\"":                             {"neither true nor false"},
		"[syscalls]\nallow = [\n\"read\",\n\"ptarce\",\n]":     {"p.toml:5: syscalls.allow: unknown syscall", `did you mean "ptrace"?`},
		"[syscalls]\nallow = \"ptrace\"":                       {"square brackets"},
		"[syscalls]\nallow = [\"unshare\"]":                    {"no profile can allow unshare", "namespaces"},
		"[syscalls]\ndeny = [\"ip-sockets\"]":                  {`did you mean "@ip-sockets"?`},
		"[syscalls]\ndeny = [\"@base\"]":                       {"cannot be denied"},
		"[syscalls]\ngroups = [\"file\"]":                      {"unknown group", `did you mean "files"?`},
		"[syscalls]\ngroups = [\"ptrace\"]":                    {"is a syscall"},
		"[mounts]\nallow = [\"src\"]":                          {"not an absolute path"},
		"[mounts]\nallow = [\"~/src\"]":                        {"not expanded"},
		"[mounts]\nallow = [\"/a\\u0000\"]":                    {"not a usable path"},
		"[mounts]\nallow = [\n{ writable = true }]":            {"p.toml:4:", "path is missing"},
		"[[mounts.allow]]\npath = \"/a\"\n[[mounts.allow]]\npath = \"/b\"\nwriteable = true": {"p.toml:6:", `did you mean "writable"?`},
		"\"\\u001b[2J\" = 1": {`"\x1b[2J"`},

		"description = '" + strings.Repeat("x", maxDescription+1) + "'":        {"at most 200"},
		"syscalls.deny = [" + strings.Repeat("'read',", maxListLength+1) + "]": {"more than 1024 entries"},
		strings.Repeat("#", int(maxFileSize)):                                  {"larger than 256KiB"},
	} {
		t.Run(text[:min(len(text), 50)], func(t *testing.T) {
			_, err := DefaultConfig().ParseProfile("p.toml", []byte(header+text))
			wantError(t, err, want...)
		})
	}
}

func TestVersion(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "p.toml:1: the version is missing",
		"version = 0":                "not a format version",
		"future = true\nversion = 2": "p.toml:2: version: 2 is newer than this bellglass",
	} {
		_, err := DefaultConfig().ParseProfile("p.toml", []byte(text))
		wantError(t, err, want)
	}
}

func TestCeilingReplacesTheInheritedDefault(t *testing.T) {
	got := parse(t, header+"[limits]\nmemory = '4g'\nprocesses = 10").Limits
	if want := (Limits{Memory: 4 * units.GiB, Processes: 10, OpenFiles: 65536}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := parse(t, header+"[limits]\nmemory = 'none'\nprocesses = 'none'").Limits; got != mustBuiltin(t, Default).Limits {
		t.Errorf("no ceiling should keep the defaults, got %+v", got)
	}
}

func TestExtends(t *testing.T) {
	config := load(t, map[string]string{
		"profiles/parent.toml": header + `extends = "single-program"
description = "not inherited"
syscalls = { allow = ["ptrace", "kcmp"], deny = ["mkdir", "rmdir"] }
mounts.allow = [{ path = "/a", writable = true }, "/b"]`,
		"profiles/child.toml": header + `extends = "parent"
syscalls = { allow = ["mkdir", "@exec"], deny = ["ptrace"] }
mounts.allow = ["/a", "/c"]`,
	})
	got, err := config.Profile("child")
	assert.NoError(t, err)
	want := mustBuiltin(t, Strict)
	want.Name, want.Description = "child", ""
	want.Syscalls.Allow, want.Syscalls.Deny = []string{"kcmp", "mkdir"}, []string{"ptrace", "rmdir"}
	want.Mounts.Allow = []HostPath{{Path: "/a"}, {Path: "/b"}, {Path: "/c"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestExtendsCycleAndDepth(t *testing.T) {
	files := map[string]string{
		"profiles/a.toml":  header + "extends = 'b'",
		"profiles/b.toml":  header + "\nextends = 'a'",
		"profiles/p1.toml": header + "extends = 'single-program'",
	}
	for i := 2; i <= maxExtendsDepth+1; i++ {
		files[fmt.Sprintf("profiles/p%d.toml", i)] = fmt.Sprintf("%sextends = 'p%d'", header, i-1)
	}
	config := load(t, files)
	_, err := config.Profile("a")
	wantError(t, err, "b.toml:3: extends: cycle: a -> b -> a")
	_, err = config.Profile("p8")
	assert.NoError(t, err)
	_, err = config.Profile("p9")
	wantError(t, err, "more than 8 files")
}

func TestRenderedProfileReadsBack(t *testing.T) {
	odd := parse(t, header+`description = 'say "hi" \ 🔔'`+"\nlimits = { cpus = 0.07, timeout = '2h', memory = 100000001 }\nsyscalls.groups = []\nmounts.allow = [\"/a\\u202e\\\"\"]")
	// The settings must not pick up anything from the profile that they replace.
	config := load(t, map[string]string{"config.toml": header + "default_profile = 'other'", "profiles/other.toml": everyKey})
	for _, want := range []*Profile{mustBuiltin(t, Default), mustBuiltin(t, Strict), mustBuiltin(t, SingleProgram), everyKeyProfile, odd} {
		got, err := config.Select(Selection{Settings: want.TOML()})
		assert.NoError(t, err)
		got.Name = want.Name
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", want.TOML(), diff)
		}
	}
}

func TestEveryKeyHasAHome(t *testing.T) {
	for line := range strings.Lines(everyKey) {
		key, _, isSetting := strings.Cut(line, " = ")
		if _, ok := homeOfKey[key]; isSetting && !ok && !slices.Contains([]string{"version", "allow"}, key) {
			t.Errorf("no hint for a misplaced %s", key)
		}
	}
}
