package harness

import "io/fs"

// LayeredImage is the name of Layered.
const LayeredImage = "bellglass.test/layered:1"

// Layered is busybox with a working folder of three owners, whose second layer
// deletes a file, a private /root and a volume.
func Layered() Image {
	image := Busybox().With(LayeredImage,
		File{Path: "/app", Mode: fs.ModeDir | 0o755},
		File{Path: "/app/main", Mode: 0o644, Content: "image\n"},
		File{Path: "/app/deleted"},
		File{Path: "/app/lib/a", Mode: 0o600, Content: "a\n"},
		File{Path: "/app/lib/b", Mode: 0o600, Content: "b\n"},
		File{Path: "/app/theirs", Mode: fs.ModeDir | 0o700, UID: 501, GID: 20},
		File{Path: "/app/theirs/file", Mode: 0o600, UID: 501, GID: 20, Content: "501\n"},
		File{Path: "/app/ours", Mode: 0o600, UID: 1001, GID: 1001, Content: "1001\n"},
		File{Path: "/run", Mode: fs.ModeDir | 0o755},
		File{Path: "/root", Mode: fs.ModeDir | 0o550},
		File{Path: "/root/.profile", Mode: 0o600, Content: "dotfile\n"},
	).Sealed().With(LayeredImage, File{Path: "/app/.wh.deleted"})
	image.Config.WorkingDir, image.Config.Volumes = "/app", map[string]struct{}{"/data": {}}
	return image
}

// LayeredWork is a script for Layered that prints "ok" if it found the image
// unchanged, and could change it as its owner would.
const LayeredWork = `
	[ "$(cat main theirs/file ours lib/a ~/.profile | xargs)" = "image 501 1001 a dotfile" ]
	[ "$(ls | xargs)" = "lib main ours theirs" ]
	for file in main theirs/file ours ~/.profile; do echo more >>$file; chmod 640 $file; done
	[ "$(cat theirs/file | xargs)" = "501 more" ]
	sed -i s/image/edited/ main && grep -q edited main
	mv theirs moved && grep -q 501 moved/file
	rm -r lib && mkdir lib && [ -z "$(ls lib)" ]
	printf '#!/bin/sh\necho ok\n' >~/program && chmod +x ~/program
	mkdir -p /data && chmod 700 /data && touch /data/file /run/pid
	~/program
`
