//go:build e2e

package kube

import (
	"fmt"
	"testing"

	"github.com/bellglass/bellglass/test/cluster"
)

// mounting is the spec of an idle pod with one volume, mounted at /v.
func mounting(volume, mountFields string) string {
	return fmt.Sprintf("volumes: [{name: v, %s}]\ncontainers: [{name: a, image: busybox:1, volumeMounts: [{name: v, mountPath: /v, %s}]}]", volume, mountFields)
}

// claim makes a persistent volume and a claim on it, and returns a pod's volume.
func claim(n *cluster.Namespace, name, source string) string {
	n.Apply(fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s-%[2]s}
spec:
  %[3]s
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: %[1]s, name: %[2]s}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %[2]s}
spec: {volumeName: %[1]s-%[2]s, storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`, n.Name, name, source))
	n.AwaitText("persistentvolumeclaims/"+name, `"phase":"Bound"`)
	return "persistentVolumeClaim: {claimName: " + name + "}"
}

func TestConfigVolumes(t *testing.T) {
	_, n := shared(t)
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {color: %s}}"
	n.Apply(fmt.Sprintf(settings, "red") + "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {word: hush}}")
	const spec = `
volumes:
- {name: config, configMap: {name: settings}}
- {name: secret, secret: {secretName: key, defaultMode: 0400}}
- {name: down, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
containers:
- name: a
  image: busybox:1
  volumeMounts:
  - {name: config, mountPath: /config}
  - {name: config, mountPath: /etc/color, subPath: color}
  - {name: secret, mountPath: /secret}
  - {name: secret, mountPath: /etc/word, subPath: word}
  - {name: down, mountPath: /down}`
	n.Start(manifest{Name: "forced", Spec: spec}, manifest{Name: "chosen", Spec: "securityContext: {runAsUser: 2000, fsGroup: 3000}" + spec})

	for _, name := range []string{"forced", "chosen"} {
		n.Shell(name, "cat /config/color /etc/color /secret/word /etc/word /down/name").Prints(t, "redredhushhush"+name)
		n.Shell(name, "touch /secret/new").Fails(t, "Read-only file system")
	}
	n.Apply(fmt.Sprintf(settings, "blue"))
	// kubelet refreshes a pod's volumes when the pod changes, or within minutes.
	touches := 0
	n.Eventually(func() error {
		touches++
		n.Kubectl("annotate", "--overwrite", "pod/forced", fmt.Sprint("touches=", touches)).OK(t)
		return n.Shell("forced", "grep blue /config/color").Failure()
	})
}

func TestWritableMountsAreBounded(t *testing.T) {
	c, n := shared(t)
	filler := manifest{Name: "filler", Annotations: profile("small"), Spec: `
volumes:
- {name: disk, emptyDir: {}}
- {name: whole, emptyDir: {}}
- {name: memory, emptyDir: {medium: Memory}}
- {name: sized, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
containers:
- name: a
  image: busybox:1
  volumeMounts:
  - {name: disk, mountPath: /disk}
  - {name: disk, mountPath: /part, subPath: part}
  - {name: memory, mountPath: /memory}
  - {name: sized, mountPath: /sized}
  - {name: whole, mountPath: /whole}`}
	before := n.Start(filler, filler.UnderRunc(), manifest{Name: "on-disk", Annotations: profile("disk"), Spec: mounting("emptyDir: {}", "")})

	fill := func(path string, mebibytes int) string {
		return fmt.Sprintf("trap ': >%[1]s' EXIT; dd if=/dev/zero of=%[1]s bs=1M count=%[2]d", path, mebibytes)
	}
	for path, mebibytes := range map[string]int{"/disk/file": 10, "/part/file": 10, "/whole/file": 10, "/memory/file": 40, "/dev/termination-log": 1} {
		n.Shell("filler", fill(path, mebibytes)).Fails(t, "No space left")
		n.Shell("filler-runc", fill(path, mebibytes)).OK(t)
	}
	n.Shell("filler", fill("/sized/file", 2)).Fails(t, "No space left")
	n.Shell("filler", fill("/dev/shm/file", 70)).Fails(t, "No space left")
	n.Shell("filler", "cd /sized; seq 500 | xargs touch").Fails(t, "No space left")
	n.Shell("filler", "echo >>/etc/hosts").Fails(t, "/etc/hosts")
	n.Shell("filler-runc", "echo >>/etc/hosts").OK(t)
	wantUndisturbed(t, n, before)

	volume := "/var/lib/kubelet/pods/%s/volumes/kubernetes.io~empty-dir/%s"
	c.Run("mountpoint", fmt.Sprintf(volume, before.Metadata.UID, "disk")).OK(t)
	c.Run("mountpoint", fmt.Sprintf(volume, n.Pod("on-disk").Metadata.UID, "v")).Fails(t, "is not a mountpoint")
	n.Shell("on-disk", fill("/v/file", 10)).OK(t)
}

func TestPersistentVolume(t *testing.T) {
	c, n := shared(t)
	dir := "/var/lib/host/disks/" + n.Name
	c.Run("mkdir", "-p", dir+"/plain", dir+"/grouped").OK(t)
	plain, grouped := claim(n, "plain", "local: {path: "+dir+"/plain}"), claim(n, "grouped", "local: {path: "+dir+"/grouped}")

	n.Start(
		manifest{Name: "writer", Spec: mounting(plain, "")},
		manifest{Name: "grouped", Spec: "securityContext: {fsGroup: 3000}\n" + mounting(grouped, "subPath: part")},
	)
	n.Shell("writer", "mkdir /v/dir; echo first >/v/dir/file").OK(t)
	n.Shell("grouped", "echo text >/v/file").OK(t)
	c.Run("stat", "-c", "%u:%g", dir+"/plain/dir/file", dir+"/grouped/part/file").Prints(t, "1001:1001\n1001:3000")

	n.Delete("writer")
	n.Start(manifest{Name: "reader", Spec: mounting(plain, "")})
	n.Shell("reader", "echo second >>/v/dir/file; cat /v/dir/file").Prints(t, "first\nsecond")
}

func TestAllowedHostPath(t *testing.T) {
	c, n := shared(t)
	n.Start(manifest{Name: "app", Annotations: profile("host") + sharing, Spec: `
volumes: [{name: work, hostPath: {path: /var/lib/host/work}}, {name: common, hostPath: {path: /var/lib/host/common}}]
containers:
- name: a
  image: busybox:1
  volumeMounts: [{name: work, mountPath: /part, subPath: sub}, {name: common, mountPath: /common, readOnly: true}]`})

	n.Shell("app", "cat /common/file >/part/copy").OK(t)
	n.Shell("app", "touch /common/new").Fails(t, "Read-only file system")
	c.Run("stat", "-c", "%u %s", "/var/lib/host/work/sub/copy").Prints(t, "1000 10")
}

func TestServiceAccountToken(t *testing.T) {
	_, n := shared(t)
	const folder = "/var/run/secrets/kubernetes.io/serviceaccount"
	plain := manifest{Name: "plain", Spec: idle}
	// A pod may give a volume of its own the name that kubelet's token has.
	disguised := manifest{Name: "disguised", Spec: `
volumes: [{name: kube-api-access-mine, projected: {sources: [{serviceAccountToken: {path: token}}]}}]
containers:
- name: a
  image: busybox:1
  volumeMounts: [{name: kube-api-access-mine, mountPath: /whole}, {name: kube-api-access-mine, mountPath: /part, subPath: token}]`}
	kept := disguised
	kept.Name, kept.Annotations = "kept", profile("tokens")
	n.Start(plain, plain.UnderRunc(), disguised, kept)

	n.Shell("plain", "cat "+folder+"/token").Fails(t, "No such file")
	n.Shell("plain-runc", "test -s "+folder+"/token").OK(t)
	n.Shell("disguised", "test ! -e /whole/token; test ! -s /part").OK(t)
	n.Shell("kept", "test -s "+folder+"/token; test -s /whole/token; test -s /part").OK(t)
}
