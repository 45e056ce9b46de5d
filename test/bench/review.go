package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/test/harness"
)

// makeProject makes a repository in $0, with $1 folders of 100 files.
const makeProject = `mkdir "$0"; cd "$0"
for folder in $(seq $1); do mkdir $folder; (cd $folder; seq 100 | xargs touch); done
git init -q; git add .; chown -R 1000:1000 .; sync`

const smallProject, largeProject = "/var/lib/small", "/var/lib/large"

// measureReviewStart starts a sandbox on a large folder, live and under review.
func measureReviewStart(d *harness.Daemon, s settings) (table, error) {
	modes := []contender{{name: "live"}, {name: "`--review`", flags: []string{"--review"}}}
	t := newTable(modes)
	if err := d.Run("sh", "-ec", makeProject, largeProject, "1000").Failure(); err != nil {
		return t, err
	}
	cells, err := inTurn(modes, s.rounds, func(c contender) (sample, error) {
		id := newID()
		result := d.Run("bellglass", slices.Concat([]string{"start", "--name", id, "--workspace", largeProject}, c.flags, []string{harness.BusyboxImage})...)
		if err := result.Failure(); err != nil {
			return sample{}, err
		}
		return sample{figure: result.Took.Seconds() * 1000}, d.Run("bellglass", "rm", id).Failure()
	})
	t.rows = []row{{"`bellglass start`, 100,000 files", "ms", cells, targets{modes[0].name: 1.1}}}
	return t, err
}

// measureDiff makes the same changes to a small folder and to a large one.
func measureDiff(d *harness.Daemon, s settings) (table, error) {
	projects := []contender{{name: "10,000 files", flags: []string{smallProject, "100"}}, {name: "100,000 files", flags: []string{largeProject, "1000"}}}
	t := newTable(projects)
	for _, p := range projects {
		if err := d.Run("sh", append([]string{"-ec", makeProject}, p.flags...)...).Failure(); err != nil {
			return t, err
		}
	}
	for _, changed := range []int{10, 1000} {
		ids, edit := map[string]string{}, fmt.Sprintf(`for n in $(seq 0 %d); do echo edited >$((n / 100 + 1))/$((n %% 100 + 1)); done`, changed-1)
		for _, p := range projects {
			ids[p.name] = newID()
			if err := d.Run("bellglass", "run", "--name", ids[p.name], "--review", "--workspace", p.flags[0], harness.BusyboxImage, "sh", "-ec", edit).Failure(); err != nil {
				return t, err
			}
		}
		cells, err := inTurn(projects, s.rounds, func(c contender) (sample, error) {
			result := d.Run("bellglass", "diff", ids[c.name])
			return sample{result.Took.Seconds() * 1000, strings.Count(result.Stdout, "+edited\n") != changed}, result.Failure()
		})
		if err != nil {
			return t, err
		}
		t.rows = append(t.rows, row{fmt.Sprintf("`bellglass diff`, %d files changed", changed), "ms", cells, nil})
	}
	return t, nil
}
