//go:build e2e

package kube

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestInitContainersAndSidecar(t *testing.T) {
	_, n := shared(t)
	n.Create(manifest{Name: "job", Spec: `
restartPolicy: Never
volumes: [{name: v, emptyDir: {}}]
initContainers:
- {name: first, image: busybox:1, command: [sh, -c, "echo first >>/v/order"], volumeMounts: &v [{name: v, mountPath: /v}]}
- name: sidecar
  image: busybox:1
  restartPolicy: Always
  command: [sh, -c, "trap 'exit 3' TERM; echo sidecar >>/v/order; sleep 1d & wait"]
  startupProbe: {exec: {command: [grep, sidecar, /v/order]}, periodSeconds: 1, timeoutSeconds: 60, failureThreshold: 60}
  volumeMounts: *v
- {name: second, image: busybox:1, command: [sh, -c, "echo second >>/v/order"], volumeMounts: *v}
containers: [{name: a, image: busybox:1, command: [cat, /v/order], volumeMounts: *v}]`})

	wantEnd(t, awaitEnd(n, "job", "a"), "Completed", 0)
	wantEnd(t, awaitEnd(n, "job", "sidecar"), "Error", 3)
	n.Kubectl("logs", "job", "-c", "a").Prints(t, "first\nsidecar\nsecond")
}

func TestExitCodesAndTerminationMessages(t *testing.T) {
	_, n := shared(t)
	n.Create(manifest{Name: "ends", Spec: `
restartPolicy: Never
containers:
- {name: zero, image: busybox:1, command: ["true"]}
- {name: seven, image: busybox:1, command: [sh, -c, "printf 'last words' >/dev/termination-log; exit 7"]}
- {name: moved, image: busybox:1, command: [sh, -c, "printf elsewhere >/tmp/end; exit 255"], terminationMessagePath: /tmp/end}
- {name: fallback, image: busybox:1, command: [sh, -c, "echo in the log; exit 2"], terminationMessagePolicy: FallbackToLogsOnError}
- {name: missing, image: busybox:1, command: [no-such-program]}`})

	ends := n.Await("ends", pod.Ended)
	for name, want := range map[string]struct {
		reason  string
		status  int
		message string
	}{
		"zero":     {"Completed", 0, ""},
		"seven":    {"Error", 7, "last words"},
		"moved":    {"Error", 255, "elsewhere"},
		"fallback": {"Error", 2, "in the log"},
		"missing":  {"StartError", 128, "no-such-program"},
	} {
		got := ends.Container(name).State.Terminated
		wantEnd(t, got, want.reason, want.status)
		assert.Contains(t, got.Message, want.message)
	}
}

func TestOneContainerRestarts(t *testing.T) {
	_, n := shared(t)
	before := n.Start(manifest{Name: "pair", Spec: `
containers:
- {name: a, image: busybox:1, command: [sh, -c, "echo started; until [ -e /tmp/stop ]; do sleep 0.2; done; echo stopping; exit 5"]}
- {name: b, image: busybox:1}`})
	n.Shell("pair/b", "echo kept >/tmp/mark").OK(t)
	n.Shell("pair/a", "(sleep 1; touch /tmp/stop) >/dev/null 2>&1 &").OK(t)

	after := n.Await("pair", func(p pod) bool { return p.Container("a").RestartCount == 1 && p.Ready() })
	wantEnd(t, after.Container("a").LastState.Terminated, "Error", 5)
	n.Kubectl("logs", "pair", "-c", "a", "--previous").Prints(t, "started\nstopping")
	n.Shell("pair/a", "ls /tmp").Prints(t, "")
	n.Shell("pair/b", "cat /tmp/mark").Prints(t, "kept")
	if was, is := before.Container("b"), after.Container("b"); was != is {
		t.Errorf("the other container was %+v, and is %+v", was, is)
	}
}

func TestContainerEndsWhateverItLeavesBehind(t *testing.T) {
	_, n := shared(t)
	n.Create(manifest{Name: "litter", Spec: `
restartPolicy: Never
shareProcessNamespace: true
containers:
- {name: stays, image: busybox:1}
- {name: orphans, image: busybox:1, command: [sh, -c, "tail -f /dev/null & exit 3"]}
- {name: strands, image: witness:1, command: [sh, -ec, "witness strand; seq 20000; exit 4"]}
- {name: terminal, image: witness:1, command: [sh, -ec, "witness strand; seq 20000; exit 5"], tty: true}`})

	wantEnd(t, awaitEnd(n, "litter", "orphans"), "Error", 3)
	for name, status := range map[string]int{"strands": 4, "terminal": 5} {
		wantEnd(t, awaitEnd(n, "litter", name), "Error", status)
		n.Kubectl("logs", "litter", "-c", name, "--tail=1").Prints(t, "20000")
	}
	n.Shell("litter/stays", "pidof sleep; ! pidof tail").OK(t)
	n.Delete("litter")
}

func TestEphemeralContainer(t *testing.T) {
	_, n := shared(t)
	before := n.Start(manifest{Name: "app", Spec: idle})
	n.Kubectl("debug", "app", "--image=busybox:1", "--profile=general", "--container=probe", "--target=a",
		"--", "sh", "-ec", "bellglass-probe; pidof sleep; exit 4").OK(t)
	wantEnd(t, awaitEnd(n, "app", "probe"), "Error", 4)

	n.Kubectl("debug", "app", "--image=busybox:1", "--profile=sysadmin").OK(t)
	n.AwaitEvent("app", "privileged: a privileged container was requested")
	wantUndisturbed(t, n, before)
}

func TestExecProbes(t *testing.T) {
	_, n := shared(t)
	n.Create(manifest{Name: "web", Spec: `
terminationGracePeriodSeconds: 1
containers:
- name: a
  image: busybox:1
  command: [httpd, -f, -p, "8080", -h, /tmp]
  readinessProbe: {exec: {command: [wget, -qO-, "127.0.0.1:8080/ready"]}, periodSeconds: 1, timeoutSeconds: 60}
  livenessProbe: {exec: {command: [test, "!", -e, /tmp/sick]}, periodSeconds: 2, timeoutSeconds: 60, failureThreshold: 1}`})
	n.AwaitEvent("web", "404 Not Found")
	n.Shell("web", "touch /tmp/ready").OK(t)
	n.Await("web", pod.Ready)
	n.Shell("web", "touch /tmp/sick").OK(t)
	n.Await("web", func(p pod) bool { return p.Container("a").RestartCount == 1 })
}

func TestProbeThatTimesOutIsKilled(t *testing.T) {
	_, n := shared(t)
	n.Create(manifest{Name: "slow", Spec: `
containers:
- name: a
  image: busybox:1
  readinessProbe: {exec: {command: [sh, -c, "[ -e /tmp/fast ] || exec tail -f /dev/null"]}, periodSeconds: 1, timeoutSeconds: 3}`})
	n.AwaitEvent("slow", "timed out")
	n.Shell("slow", "touch /tmp/fast").OK(t)
	n.Await("slow", pod.Ready)
	n.Shell("slow", "! pidof tail").OK(t)
}

// keep holds a deleted pod in the API, so that its last status can be read.
const keep = `{"metadata": {"finalizers": ["bellglass.test/keep"]}}`

func TestHooksAndGracefulStop(t *testing.T) {
	_, n := shared(t)
	n.Start(manifest{Name: "app", Spec: `
terminationGracePeriodSeconds: 100
containers:
- name: a
  image: busybox:1
  command: [sh, -c, "trap 'cat /tmp/hooks >/dev/termination-log; exit 9' TERM; sleep 1d & wait"]
  lifecycle:
    postStart: {exec: {command: [sh, -c, "echo postStart as $(id -u) >>/tmp/hooks"]}}
    preStop: {exec: {command: [sh, -c, "echo preStop >>/tmp/hooks"]}}`})
	n.Kubectl("patch", "pod/app", "--patch", keep).OK(t)
	n.Kubectl("delete", "pod/app", "--wait=false").OK(t)

	end := awaitEnd(n, "app", "a")
	wantEnd(t, end, "Error", 9)
	assert.Contains(t, end.Message, "postStart as 1001\npreStop\n")
}

func TestIgnoredTermEndsInKill(t *testing.T) {
	c, n := shared(t)
	const batches, batch = 4, 5
	stubborn := strings.Replace(manifest{Name: "NAME", Spec: `
terminationGracePeriodSeconds: 2
containers: [{name: a, image: busybox:1, command: [sh, -c, "trap '' TERM; echo deaf; sleep 1d"]}]`}.YAML(),
		"annotations:", "finalizers: [bellglass.test/keep], annotations:", 1)

	for first := 0; first < batches*batch; first += batch {
		var names, manifests, ids []string
		for i := range batch {
			names = append(names, fmt.Sprint("stubborn-", first+i))
			manifests = append(manifests, strings.Replace(stubborn, "NAME", names[i], 1))
		}
		n.Apply(strings.Join(manifests, "---\n"))
		for _, name := range names {
			n.AwaitText("pods/"+name+"/log", "deaf")
			ids = append(ids, containerIDs(t, c, n.Pod(name))...)
			if _, err := c.Request(http.MethodDelete, n.Path("pods/"+name), ""); err != nil {
				t.Fatal(err)
			}
		}
		for _, name := range names {
			wantEnd(t, awaitEnd(n, name, "a"), "Error", 137)
		}
		awaitNoProcessNaming(t, c, ids)
	}
}
