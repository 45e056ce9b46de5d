//go:build e2e

package cli

import "github.com/bellglass/bellglass/test/harness"

// workImage has a project in its working folder.
func workImage() harness.Image {
	var files []harness.File
	for _, name := range []string{"page", "tool", "same", "docs/a", "old/b"} {
		files = append(files, harness.File{Path: "/srv/work/" + name, Mode: 0o644, Content: name + "\n"})
	}
	image := harness.Busybox().With("bellglass.test/work:1", files...)
	image.Config.WorkingDir = "/srv/work"
	return image
}
