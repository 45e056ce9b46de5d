//go:build e2e

package kube

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/test/assert"
)

func TestContainersShareLocksSocketsAndWatches(t *testing.T) {
	c, n := shared(t)
	const mounts = "{name: disk, mountPath: /disk}, {name: memory, mountPath: /memory}"
	pair := manifest{Name: "pair", Spec: `
terminationGracePeriodSeconds: 1
volumes: [{name: disk, emptyDir: {}}, {name: memory, emptyDir: {medium: Memory}}, {name: about, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}]
containers:
- name: a
  image: witness:1
  volumeMounts: [` + mounts + `, {name: disk, mountPath: /frozen, readOnly: true}]
  command: [sh, -c, "for dir in /disk /memory /dev/shm; do witness offer $dir | while read -r line; do echo $dir $line; done & done; wait"]
- name: b
  image: witness:1
  command: [sleep, 1d]
  securityContext: {runAsUser: 2000}
  volumeMounts: [` + mounts + `, {name: about, mountPath: /disk/about}, {name: about, mountPath: /disk/name, subPath: name}]`}
	before := n.Start(pair, pair.UnderRunc())
	for _, name := range []string{"pair", "pair-runc"} {
		log := "pods/" + name + "/log?container=a"
		for _, dir := range []string{"/disk", "/memory", "/dev/shm"} {
			n.AwaitText(log, dir+" watching")
			n.Shell(name+"/b", "witness reach "+dir).Prints(t, "flock held: true, fcntl held: true, socket: <nil>, fifo: <nil>")
			n.AwaitText(log, dir+" reached")
		}
		n.Shell(name+"/a", "touch /frozen/new").Fails(t, "Read-only file system")
	}
	n.Shell("pair/b", "cat /disk/about/name /disk/name; echo kept | tee /disk/file >/memory/file; cp /bin/busybox /disk/true; /disk/true").Prints(t, "pairpair")
	n.Shell("pair/a", "ls -A /memory | xargs").Prints(t, "fcntl fifo file flock reached socket")

	var keeper []audit.Event
	for _, r := range c.AuditRecords(t) {
		if r.Pod.UID == before.Metadata.UID && strings.HasSuffix(r.Container, "-volumes") && (r.Event == audit.Create || r.Event == audit.Exit) {
			keeper = append(keeper, r.Event)
		}
	}
	assert.Equal(t, "the keeper's records", fmt.Sprint(keeper), "[create exit]")

	t.Log("the files outlive the sandbox")
	for _, process := range processesOf(t, c, before) {
		if slices.Contains(process.Args, "boot") {
			// kubelet's score for a pod with no requests, which the keeper must not lower.
			c.Run("cat", fmt.Sprintf("/proc/%d/oom_score_adj", process.PID)).Prints(t, "1000")
			c.Run("sh", "-c", fmt.Sprint("kill -KILL ", process.PID)).OK(t)
		}
	}
	n.Await("pair", func(p pod) bool {
		return p.Container("b").RestartCount > 0 && p.Container("b").State.Running.StartedAt != ""
	})
	n.Shell("pair/b", "cat /disk/file /memory/file").Prints(t, "kept\nkept")
}

func TestSharedVolumeKeepsItsProfilesNoexec(t *testing.T) {
	_, n := shared(t)
	spec := strings.Replace(once("cp /bin/busybox /tmp/true; cat /tmp/true >/dev/null; ! /tmp/true"), "image:", "volumeMounts: [{name: v, mountPath: /tmp}], image:", 1)
	n.Create(manifest{Name: "strict", Annotations: profile("strict"), Spec: "volumes: [{name: v, emptyDir: {}}]\n" + spec})
	wantEnd(t, awaitEnd(n, "strict", "a"), "Completed", 0)
	n.AwaitText("pods/strict/log", "Permission denied")
}

func TestSubPathShowsTheSameFilesOrIsRefused(t *testing.T) {
	_, n := shared(t)
	beside := func(name, first, second string) manifest {
		return manifest{Name: name, Spec: fmt.Sprintf(`
volumes: [{name: v, emptyDir: {}}]
initContainers: [{name: init, image: busybox:1, volumeMounts: [{name: v, mountPath: /v}], command: [sh, -c, "mkdir -p /v/x/y /v/z; echo first >/v/z/file"]}]
containers:
- {name: a, image: busybox:1, volumeMounts: [%s]}
- {name: b, image: busybox:1, volumeMounts: [%s]}`, first, second)}
	}
	const whole = "{name: v, mountPath: /v}"
	part := func(path string) string { return "{name: v, mountPath: /part, subPath: " + path + "}" }
	n.Create(beside("whole", whole, part("x")), beside("nested", part("x/y"), part("x")))
	n.Start(beside("apart", part("x"), part("z")), beside("alone", whole+", "+part("z"), ""))

	n.Shell("apart/b", "cat /part/file").Prints(t, "first")
	n.Shell("alone/a", "cat /v/z/file; echo second >>/part/file; cat /v/z/file").Prints(t, "first\nfirst\nsecond")
	for _, name := range []string{"whole", "nested"} {
		n.AwaitEvent(name, "mount the volume without subPath")
	}
}
