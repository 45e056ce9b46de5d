package main

import (
	"fmt"
	"slices"

	"github.com/bellglass/bellglass/test/harness"
)

const (
	largeImage = "bellglass.test/large:1"
	bakedImage = "bellglass.test/baked:1"
)

// tree is folders of 100 files. One folder in 100 has another owner than root.
func tree(root string, folders int) (files []harness.File) {
	for folder := range folders {
		owner := 0
		if folder%100 == 99 {
			owner = 501
		}
		for file := range 100 {
			files = append(files, harness.File{Path: fmt.Sprintf("%s/%d/%d", root, folder, file), Mode: 0o644, UID: owner, Content: fmt.Sprintln(folder, file)})
		}
	}
	return files
}

// measureLayers starts one image with and without a layer over its large folder.
func measureLayers(d *harness.Daemon, s settings) (table, error) {
	starts := []contender{
		{"read-only root", harness.Bellglass, []string{"--read-only"}},
		{"the usual layers", harness.Bellglass, nil},
		{"100,000 files more", harness.Bellglass, []string{"--cwd=/large"}},
	}
	t := newTable(starts)
	if err := d.Import(harness.Busybox().With(largeImage, slices.Concat(tree("/large", 1000), tree("/root", 1))...)); err != nil {
		return t, err
	}
	cells, err := inTurn(starts, s.rounds, func(c contender) (sample, error) {
		return c.echo(d, "ctr", slices.Concat([]string{"run", "--rm", "--runtime", c.runtime}, c.flags, []string{largeImage, newID()})...)
	})
	t.rows = []row{{"`ctr run --rm`", "ms", cells, targets{starts[1].name: 1.05}}}
	return t, err
}

// measureBaked compares a repository in the image with the same one mounted.
func measureBaked(d *harness.Daemon, s settings) (table, error) {
	places := []contender{
		{"mounted", harness.Bellglass, []string{"--mount=type=bind,options=rbind:rw,dst=/work,src=" + repository}},
		{"in the image", harness.Bellglass, nil},
	}
	t := newTable(places)
	if err := d.Run("sh", "-ec", makeRepository+`; chown -R 0:0 .; git init -q; git add .
		git -c user.name=bench -c user.email=bench@example.com commit -qm files
		tar --transform 's,^\.,work,' -cf /var/lib/baked.tar .; chown -R 1000:1000 .`, repository).Failure(); err != nil {
		return t, err
	}
	image := harness.Debian().With(bakedImage)
	image.Layers = append(image.Layers, harness.Layer{Archive: d.Path("/var/lib/baked.tar")})
	if err := d.Import(image); err != nil {
		return t, err
	}
	ids := map[string]string{}
	for _, c := range places {
		var err error
		if ids[c.name], err = c.startIdle(d, bakedImage, "--cwd=/work"); err != nil {
			return t, err
		}
	}
	cells, err := inTurn(places, s.rounds, func(c contender) (sample, error) { return inside(d, ids[c.name], "git status") })
	t.rows = []row{{"`git status`, 5,000 files", "ms", cells, targets{places[0].name: 1}}}
	return t, err
}
