//go:build e2e

package kube

import "testing"

func TestPersistentVolumeIsGuardedAndHasOnePodThatWrites(t *testing.T) {
	c, n := shared(t)
	dir := "/var/lib/host/disks/" + n.Name
	c.Run("sh", "-ec", `git init -q "$0"; chown -R 1000:1000 "$0"`, dir).OK(t)
	volume := claim(n, "one", "local: {path: "+dir+"}")
	n.Start(manifest{Name: "first", Spec: "volumes: [{name: v, " + volume + `}]
containers:
- {name: a, image: busybox:1, volumeMounts: [{name: v, mountPath: /v}]}
- {name: b, image: busybox:1, volumeMounts: [{name: v, mountPath: /hooks, subPath: .git/hooks}]}`})

	n.Shell("first/a", "touch /v/program; chmod 6755 /v/program").OK(t)
	c.Run("stat", "-c", "%a", dir+"/program").Prints(t, "755")
	n.Shell("first/a", "touch /v/.git/hooks/pre-commit").Fails(t, "Read-only file system")
	n.Shell("first/b", "touch /hooks/pre-commit").Fails(t, "Read-only file system")

	n.Create(manifest{Name: "second", Spec: mounting(volume, "subPath: part")})
	n.AwaitEvent("second", "cannot have a second writer")
}
