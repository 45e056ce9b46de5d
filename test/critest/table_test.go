//go:build e2e

package critest

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

// An excuse covers the tests whose names hold its phrase.
type excuse struct{ phrase, cause string }

type table []excuse

var codeSpan = regexp.MustCompile("`([^`]+)`")

// readTable reads the rows under the page's heading "Conformance".
func readTable(t *testing.T) (excuses table) {
	page, err := os.ReadFile(harness.Repo("docs/kubernetes.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## Conformance\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		if cells := strings.Split(line, "|"); len(cells) == 4 {
			for _, span := range codeSpan.FindAllStringSubmatch(cells[1], -1) {
				excuses = append(excuses, excuse{span[1], cells[2]})
			}
		}
	}
	return excuses
}

var refusedBy = regexp.MustCompile(`(?s)bellglass refused .*?:\s+([a-z-]+): `)

// check fails for a failure that the table lacks or explains by the wrong
// rule, and for a pass that it lists.
func (excuses table) check(ours, baseline report) error {
	i := slices.IndexFunc(excuses, func(e excuse) bool { return strings.Contains(ours.name(), e.phrase) })
	switch {
	case ours.State == "passed" && i >= 0:
		return fmt.Errorf("%q passes, yet the table lists it", ours.name())
	case ours.State == "passed", i < 0 && ours.State == "skipped" && baseline.State == "skipped":
		return nil
	case i < 0:
		return fmt.Errorf("%q %s, and the table does not say why: %.1500s", ours.name(), ours.State, ours.Failure.Message)
	}
	refusal := refusedBy.FindStringSubmatch(ours.Failure.Message)
	if cause := excuses[i].cause; (refusal != nil) != strings.Contains(cause, "Refused") || refusal != nil && !strings.Contains(cause, "`"+refusal[1]+"`") {
		return fmt.Errorf("the table says%sof %q, but critest says: %.1500s", cause, ours.name(), ours.Failure.Message)
	}
	return nil
}
