//go:build e2e

package kube

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/cluster"
)

const mib = 1 << 20

func limited(limits, script string) string {
	return strings.Replace(once(script), "image:", "resources: {requests: {cpu: 1m}, limits: {"+limits+"}}, image:", 1)
}

func TestMemoryLimit(t *testing.T) {
	_, n := shared(t)
	n.Create(
		manifest{Name: "over", Spec: limited("memory: 64Mi", "guest allocate 200")},
		// The RuntimeClass's overhead pays for gVisor, so the limit is the pod's to use.
		manifest{Name: "under", Spec: limited("memory: 64Mi", "guest allocate 56")},
		manifest{Name: "by-profile", Annotations: profile("small"), Spec: once("guest allocate 200")},
		manifest{Name: "past-profile", Annotations: profile("small"), Spec: limited("memory: 1Gi", "guest allocate 200")},
		manifest{Name: "roomy", Spec: once("guest allocate 200; grep MemTotal /proc/meminfo")},
	)
	for _, name := range []string{"over", "by-profile", "past-profile"} {
		wantEnd(t, awaitEnd(n, name, "a"), "OOMKilled", 137)
		n.AwaitText("pods/"+name+"/log", "bellglass: out of memory")
	}
	for _, name := range []string{"under", "roomy"} {
		wantEnd(t, awaitEnd(n, name, "a"), "Completed", 0)
	}
	n.AwaitText("pods/roomy/log", " 2097152 kB")
}

func TestMemoryLimitHoldsForThePod(t *testing.T) {
	_, n := shared(t)
	n.Start(manifest{Name: "pair", Spec: `
volumes: [{name: v, emptyDir: {}}]
containers:
- {name: a, image: busybox:1, resources: {limits: {memory: 32Mi}}, volumeMounts: [{name: v, mountPath: /v}]}
- {name: b, image: busybox:1, resources: {limits: {memory: 96Mi}}}`})
	n.Shell("pair/a", "echo kept >/v/file; guest allocate 80").Prints(t, "allocated")
	n.Shell("pair/a", "guest allocate 300").Exits(t, 137)

	// Only the hog has ended.
	n.Shell("pair/a", "cat /v/file").Prints(t, "kept")
	n.Shell("pair/b", "guest allocate 80").Prints(t, "allocated")
	after := n.Await("pair", pod.Ready)
	assert.Equal(t, "restarts", after.Container("a").RestartCount+after.Container("b").RestartCount, 0)
}

func TestOnlyTheContainerThatIsTheHogIsOOMKilled(t *testing.T) {
	_, n := shared(t)
	n.Create(manifest{Name: "uneven", Spec: `
restartPolicy: Never
volumes: [{name: v, emptyDir: {}}]
containers:
- {name: a, image: busybox:1, resources: {limits: {memory: 64Mi}}, volumeMounts: [{name: v, mountPath: /v}], command: [sh, -c, "until [ -e /v/up ]; do sleep 0.1; done; exec guest allocate 400"]}
- {name: b, image: busybox:1, resources: {limits: {memory: 64Mi}}, volumeMounts: [{name: v, mountPath: /v}], command: [sh, -c, "touch /v/up; until [ -e /v/end ]; do sleep 0.1; done"]}`})
	wantEnd(t, awaitEnd(n, "uneven", "a"), "OOMKilled", 137)
	n.Shell("uneven/b", "(sleep 1; touch /v/end) >/dev/null 2>&1 &").OK(t)
	wantEnd(t, awaitEnd(n, "uneven", "b"), "Completed", 0)
}

func TestContainerWithoutALimitGetsTheProfilesDefault(t *testing.T) {
	c, n := shared(t)
	const spec = `
containers:
- {name: a, image: busybox:1, resources: {requests: {cpu: 1m}, limits: {memory: 64Mi, cpu: 100m}}}
- {name: b, image: busybox:1}`
	mixed := n.Start(manifest{Name: "mixed", Spec: spec}, manifest{Name: "capped", Annotations: profile("small"), Spec: spec})
	n.Shell("mixed/b", "guest allocate 200; awk '/MemTotal/ {print $2 / 1024}' /proc/meminfo").Prints(t, "allocated\n2112")
	if quota := strings.Fields(readCgroup(t, c, mixed, "cpu", "cpu.cfs_quota_us", "cpu.max"))[0]; quota != "-1" && quota != "max" {
		t.Errorf("the sandbox may use %s microseconds in each 100 ms", quota)
	}
	n.Shell("capped/b", "guest allocate 200").Exits(t, 137)
}

func TestProcessLimit(t *testing.T) {
	_, n := shared(t)
	before := n.Start(manifest{Name: "small", Annotations: profile("small"), Spec: idle}, manifest{Name: "roomy", Spec: idle})
	assert.Contains(t, n.Shell("small", "guest spawn 36").OK(t), "EAGAIN")
	n.Shell("roomy", "guest spawn 36; ulimit -u").Prints(t, "36 ok\n1024")
	wantUndisturbed(t, n, before)
}

func TestProfileTimeout(t *testing.T) {
	_, n := shared(t)
	n.Create(manifest{Name: "strict", Annotations: profile("strict"), Spec: once("sleep 1d")})
	wantEnd(t, awaitEnd(n, "strict", "a"), "Error", 137)
	n.AwaitText("pods/strict/log", "bellglass: timed out after 10s")
}

// On a busy machine the loop may get less than its limit, so this also reads
// what the kernel allows the sandbox. A large request would starve the other
// tests' pods.
func TestCPULimit(t *testing.T) {
	c, n := shared(t)
	busy := n.Start(manifest{Name: "busy", Spec: limited("cpu: 500m", "guest spin 600")})
	if quota := readCgroup(t, c, busy, "cpu", "cpu.cfs_quota_us", "cpu.max"); strings.Fields(quota)[0] != "50000" {
		t.Errorf("the sandbox may use %s microseconds in each 100 ms", quota)
	}
	counters := func() (cpuSeconds, periods float64) {
		stat := fields(readCgroup(t, c, busy, "cpu", "cpu.stat"))
		if micros, unified := stat["usage_usec"]; unified {
			return micros / 1e6, stat["nr_periods"]
		}
		nanos, _ := strconv.ParseFloat(readCgroup(t, c, busy, "cpuacct", "cpuacct.usage"), 64)
		return nanos / 1e9, stat["nr_periods"]
	}
	usedBefore, periodsBefore := counters()
	var cores float64
	n.Eventually(func() error {
		used, periods := counters()
		if periods-periodsBefore < 40 {
			return fmt.Errorf("the loop has run in %v periods", periods-periodsBefore)
		}
		cores = (used - usedBefore) / ((periods - periodsBefore) / 10)
		return nil
	})
	if t.Logf("the loop got %.2f cores", cores); cores > 0.55 {
		t.Error("want half a core at most")
	}
}

// readCgroup reads a file of the cgroup that a pod's sandbox runs in. Where its
// names under cgroup v1 and v2 differ, it takes both.
func readCgroup(t *testing.T, c *cluster.Cluster, p pod, controller string, names ...string) string {
	t.Helper()
	var memberships []byte
	for _, process := range processesOf(t, c, p) {
		if slices.Contains(process.Args, "boot") {
			memberships, _ = os.ReadFile(c.Path(fmt.Sprintf("/proc/%d/cgroup", process.PID)))
		}
	}
	_, rest, found := strings.Cut(string(memberships), "/kubepods/")
	if !found {
		t.Fatalf("pod %s has no sandbox in a pod's cgroup: %s", p.Metadata.Name, memberships)
	}
	path, _, _ := strings.Cut(rest, "\n")
	text, err := os.ReadFile(c.Path(filepath.Join("/sys/fs/cgroup", controller, "kubepods", path, names[0])))
	if err != nil {
		text, err = os.ReadFile(c.Path(filepath.Join("/sys/fs/cgroup/kubepods", path, names[len(names)-1])))
	}
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

// fields reads lines that each begin with a name and a number.
func fields(text string) map[string]float64 {
	numbers := map[string]float64{}
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 {
			numbers[strings.TrimSuffix(words[0], ":")], _ = strconv.ParseFloat(words[1], 64)
		}
	}
	return numbers
}
