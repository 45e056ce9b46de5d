package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/bellglass/bellglass/test/harness"
)

const repository = "/var/lib/repository"

var workFiles = map[string]string{
	"/etc/bellglass/config.toml":           "version = 1\nmounts.allow = [{ path = \"" + repository + "\", writable = true }]\n",
	"/etc/bellglass/unaudited.toml":        "version = 1\naudit_dir = \"none\"\n",
	"/etc/bellglass/denials.toml":          "version = 1\ndefault_profile = \"denials\"\n",
	"/etc/bellglass/profiles/denials.toml": "version = 1\naudit.syscalls = \"denied\"\n",
}

// Each runtime gets a repository of its own: git's index holds inode numbers,
// which differ from one sandbox to the next.
const makeRepository = `mkdir -p "$0"; cd "$0"
for folder in $(seq 50); do mkdir $folder; for file in $(seq 100); do echo $folder $file >$folder/$file; done; done
chown -R 1000:1000 .`

const commitRepository = `cd /work; git init -q; git add .; git -c user.name=bench -c user.email=bench@example.com commit -qm files`

const compile = `printf '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }' | gcc -O2 -x c -o /tmp/hello -`

// inside times a script from within a running container, so without the exec.
func inside(d *harness.Daemon, id, script string) (sample, error) {
	timed := `start=${EPOCHREALTIME/./}; { ` + script + `; } >/dev/null && echo $((${EPOCHREALTIME/./} - start))`
	result := d.Ctr("task", "exec", "--exec-id", newID(), id, "bash", "-ec", timed)
	micros, err := strconv.ParseFloat(strings.TrimSpace(result.Stdout), 64)
	if err != nil {
		return sample{}, fmt.Errorf("%v", result)
	}
	return sample{figure: micros / 1000}, nil
}

func measureWork(d *harness.Daemon, s settings) (table, error) {
	t := newTable(runtimes)
	ids := map[string]string{}
	for _, c := range runtimes {
		folder := repository + "/" + c.runtime
		if err := d.Run("sh", "-ec", makeRepository, folder).Failure(); err != nil {
			return t, err
		}
		id, err := c.startIdle(d, harness.DebianImage, "--user=1000:1000", "--mount=type=bind,options=rbind:rw,dst=/work,src="+folder)
		if err != nil {
			return t, err
		}
		if _, err := inside(d, id, commitRepository); err != nil {
			return t, err
		}
		ids[c.name] = id
	}
	for _, work := range []struct {
		title, script string
		target        float64
	}{
		{"`git status`, 5,000 mounted files", "git -C /work status", 0.65},
		{"Python start", "python3 -c pass", 1.05},
		{"Node start", "node -e 0", 1.05},
		{"Compile and link", compile, 1.05},
	} {
		cells, err := inTurn(runtimes, s.rounds, func(c contender) (sample, error) { return inside(d, ids[c.name], work.script) })
		if err != nil {
			return t, err
		}
		t.rows = append(t.rows, row{work.title, "ms", cells, targets{gvisorShim.name: work.target}})
	}
	return t, nil
}

// measureAudit compares bellglass with itself under three configs.
func measureAudit(d *harness.Daemon, s settings) (table, error) {
	configured := func(name, file string) contender {
		return contender{name, harness.Bellglass, []string{"--runtime-config-path=/etc/bellglass/" + file}}
	}
	levels := []contender{configured("no log", "unaudited.toml"), configured("with denials", "denials.toml"), configured("default", "config.toml")}
	t, within := newTable(levels), targets{levels[0].name: 1.05}
	starts, err := inTurn(levels, s.rounds, func(c contender) (sample, error) { return c.ctrRun(d) })
	if err != nil {
		return t, err
	}
	ids := map[string]string{}
	for _, c := range levels {
		if ids[c.name], err = c.startIdle(d, harness.DebianImage); err != nil {
			return t, err
		}
	}
	compiles, err := inTurn(levels, s.rounds, func(c contender) (sample, error) { return inside(d, ids[c.name], compile) })
	t.rows = []row{{"`ctr run --rm`", "ms", starts, within}, {"Compile and link", "ms", compiles, within}}
	return t, err
}
