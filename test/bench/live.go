package main

import (
	"fmt"
	"time"

	"github.com/bellglass/bellglass/test/harness"
)

// measureLive shows what it costs to guard a writable folder, by how much is guarded there.
func measureLive(d *harness.Daemon, s settings) (table, error) {
	mount := func(folder string) string {
		return "--mount=type=bind,options=rbind:rw,dst=/work,src=" + repository + "/" + folder
	}
	guards := []contender{
		{"a layer, unguarded", harness.Bellglass, nil},
		{"a folder", harness.Bellglass, []string{mount("plain")}},
		{"a repository", harness.Bellglass, []string{mount("git")}},
		{"a hidden file", harness.Bellglass, []string{mount("hidden"), "--annotation=io.bellglass.hide=/work/.env"}},
	}
	t := newTable(guards)
	if err := d.Run("sh", "-ec", `mkdir -p "$0"; cd "$0"; mkdir plain hidden; git init -q git; touch hidden/.env; chown -R 1000:1000 .`, repository).Failure(); err != nil {
		return t, err
	}
	ids := map[string]string{}
	for _, c := range guards {
		var err error
		if ids[c.name], err = c.startIdle(d, harness.BusyboxImage, "--cwd=/work"); err != nil {
			return t, err
		}
	}
	for _, work := range []struct{ title, script string }{
		{"Make and remove 500 files", "mkdir new; for i in $(seq 500); do echo >new/$i; done; rm -r new"},
		{"Run 30 programs", "for i in $(seq 30); do /bin/true; done"},
	} {
		cells, err := inTurn(guards, s.rounds, func(c contender) (sample, error) {
			began := time.Now()
			if result := d.Ctr("task", "exec", "--exec-id", newID(), ids[c.name], "sh", "-ec", work.script); result.Failure() != nil {
				return sample{}, fmt.Errorf("%v", result)
			}
			return sample{figure: float64(time.Since(began)) / float64(time.Millisecond)}, nil
		})
		if err != nil {
			return t, err
		}
		t.rows = append(t.rows, row{work.title, "ms", cells, nil})
	}
	return t, nil
}
