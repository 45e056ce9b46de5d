//go:build e2e

package critest

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/cluster"
	"github.com/bellglass/bellglass/test/harness"
)

const (
	// notRun never reach a handler, or need a kernel module or an NRI plugin.
	notRun = `Image Manager|Image Consistency|Image Identifier|AppArmor|SELinux|NRI`
	// workDir is where critest makes the folders that it mounts.
	workDir = "/var/lib/critest"
)

// A report is what critest says of one of its tests.
type report struct {
	ContainerHierarchyTexts           []string
	LeafNodeType, LeafNodeText, State string
	Failure                           struct{ Message string }
}

func (r report) name() string {
	return strings.Join(append(slices.Clone(r.ContainerHierarchyTexts), r.LeafNodeText), " ")
}

var runs atomic.Int64

// critest runs the tests that flags select, and returns their reports.
func critest(t *testing.T, c *cluster.Cluster, flags ...string) []report {
	t.Helper()
	file := fmt.Sprintf("%s/report-%d.json", workDir, runs.Add(1))
	const socket = "unix://" + harness.Address
	command := c.Command("critest", append(flags, "-runtime-endpoint="+socket, "-image-endpoint="+socket, "-ginkgo.json-report="+file)...)
	command.Env, command.Timeout = append(command.Env, "TMPDIR="+workDir), 5*time.Minute
	result := command.Run()

	var suites []struct{ SpecReports []report }
	text, err := os.ReadFile(c.Path(file))
	if err == nil {
		err = json.Unmarshal(text, &suites)
	}
	if err != nil || len(suites) != 1 {
		t.Fatalf("no report (%v) from %v", err, result)
	}
	// Tests that were not selected are skipped without a message.
	return slices.DeleteFunc(suites[0].SpecReports, func(r report) bool {
		return r.LeafNodeType != "It" || r.State == "skipped" && r.Failure.Message == ""
	})
}

func runOne(t *testing.T, c *cluster.Cluster, handler, name string) report {
	t.Helper()
	reports := critest(t, c, "-runtime-handler="+handler, "-ginkgo.focus="+regexp.QuoteMeta(name)+"$")
	if len(reports) != 1 {
		t.Fatalf("want one report, got %+v", reports)
	}
	return reports[0]
}

func TestCritest(t *testing.T) {
	c := cluster.New(t, cluster.Options{CRIOnly: true, Handler: true, Files: map[string]string{
		"/etc/bellglass/config.toml": "version = 1\ndefault_profile = 'web'\nmounts.allow = [{ path = '" + workDir + "', writable = true }]\n",
		// critest annotates no pod.
		"/etc/bellglass/profiles/web.toml": "version = 1\ningress = { ports = [80], default_ports = [80] }\n",
		workDir + "/.keep":                 "",
	}})
	serveImages(t, c, standIns())
	table := readTable(t)
	tests := critest(t, c, "-ginkgo.dry-run", "-ginkgo.skip="+notRun)
	for _, row := range table {
		if !slices.ContainsFunc(tests, func(r report) bool { return strings.Contains(r.name(), row.phrase) }) {
			t.Errorf("the table lists %q, which critest does not have", row.phrase)
		}
	}

	var ran, byRunc, byBoth atomic.Int64
	t.Run("each", func(t *testing.T) {
		for _, test := range tests {
			t.Run(test.LeafNodeText, func(t *testing.T) {
				t.Parallel()
				ran.Add(1)
				baseline, ours := runOne(t, c, "runc", test.name()), runOne(t, c, "bellglass", test.name())
				if baseline.State != "passed" {
					t.Logf("%s under runc, %s under bellglass: %.300s", baseline.State, ours.State, baseline.Failure.Message)
				} else if byRunc.Add(1); ours.State == "passed" {
					byBoth.Add(1)
				}
				if err := table.check(ours, baseline); err != nil {
					t.Error(err)
				}
			})
		}
	})
	t.Logf("of %d tests runc passes %d, and bellglass %d of those", ran.Load(), byRunc.Load(), byBoth.Load())
	// A node on which little works would excuse any failure.
	if byRunc.Load() < ran.Load()*3/4 {
		t.Error("runc passes too few for the comparison to mean anything")
	}
}
