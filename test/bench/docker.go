package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bellglass/bellglass/test/harness"
)

func measureDocker(_ *harness.Daemon, s settings) (table, error) {
	contenders := []contender{runc, bellglass}
	t := newTable(contenders)
	for _, release := range []string{harness.OlderDocker, harness.NewerDocker} {
		d, err := harness.Start(harness.Options{})
		if err != nil {
			return t, err
		}
		rows, err := timeDocker(d, release, contenders, s.rounds)
		if err := errors.Join(err, d.Stop()); err != nil {
			return t, err
		}
		t.rows = append(t.rows, rows...)
	}
	return t, nil
}

func timeDocker(d *harness.Daemon, release string, contenders []contender, rounds int) (rows []row, err error) {
	docker, err := d.StartDocker(release, nil, harness.Busybox())
	if err != nil {
		return nil, err
	}
	version := docker.Command("version", "--format", `{{index (split .Server.Version ".") 0}}`)
	major := version.Run()
	for _, command := range []struct {
		title   string
		targets targets
		flags   []string
	}{
		{fmt.Sprintf("`docker run --rm`, Docker %.2s", major.Stdout), targets{runc.name: 1}, nil},
		{"The same, `--network none`", nil, []string{"--network=none"}},
	} {
		cells, err := inTurn(contenders, rounds, func(c contender) (sample, error) {
			return c.echo(d, version.Path, slices.Concat([]string{"run", "--rm", "--runtime", c.runtime}, command.flags, []string{harness.BusyboxImage})...)
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{command.title, "ms", cells, command.targets})
	}
	return rows, nil
}
