package spec_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/test/assert"
)

func TestExamples(t *testing.T) {
	for rule, list := range examples {
		for _, e := range list {
			t.Run(string(rule)+"/"+e.says, func(t *testing.T) {
				c := newContainer(t, e.from, profiles.Default)
				e.edit(c)
				if e.outcome != refused {
					changes := c.mustHarden(t).Changes
					said := slices.ContainsFunc(changes, func(c wire.Change) bool { return c.Rule == rule && strings.Contains(c.Detail, e.says) })
					if said != (e.outcome == rewritten) {
						t.Errorf("a change with %q: want %t, got %v", e.says, !said, changes)
					}
					return
				}
				_, refusal := c.harden(t)
				if refusal == nil || !slices.ContainsFunc(refusal.Reasons, func(r wire.Denial) bool {
					return r.Rule == rule && strings.Contains(r.Cause+"\n"+r.Hint, e.says)
				}) {
					t.Errorf("want a refusal with %q, got %v", e.says, refusal)
				}
			})
		}
	}
}

// declaredRules reads the source, so that a new rule cannot be missed.
func declaredRules(t *testing.T) []wire.Rule {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "../internal/wire/verdict.go", nil, parser.SkipObjectResolution)
	assert.NoError(t, err)
	var rules []wire.Rule
	for node := range ast.Preorder(file) {
		if declared, ok := node.(*ast.ValueSpec); ok && len(declared.Values) == 1 {
			kind, named := declared.Type.(*ast.Ident)
			if literal, ok := declared.Values[0].(*ast.BasicLit); ok && named && kind.Name == "Rule" {
				rules = append(rules, wire.Rule(strings.Trim(literal.Value, `"`)))
			}
		}
	}
	rules = slices.DeleteFunc(rules, func(rule wire.Rule) bool { return rule == wire.RuleValidator || rule == wire.RuleAudit }) // the shim's
	if len(rules) < len(examples) {
		t.Fatalf("found only the rules %v", rules)
	}
	return rules
}

func TestEveryRuleHasBothKindsOfExample(t *testing.T) {
	for _, rule := range declaredRules(t) {
		if !slices.ContainsFunc(examples[rule], func(e example) bool { return e.outcome == leftAlone }) {
			t.Errorf("%s has no example that passes it", rule)
		}
		if !slices.ContainsFunc(examples[rule], func(e example) bool { return e.outcome != leftAlone }) {
			t.Errorf("%s has no example that fails it", rule)
		}
	}
}

func TestEveryRuleIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../docs/rules.md")
	assert.NoError(t, err)
	for _, rule := range declaredRules(t) {
		if !strings.Contains(string(manual), "\n| `"+string(rule)+"` |") {
			t.Errorf("docs/rules.md has no row for %s", rule)
		}
	}
}

func TestRefusalGivesEveryReasonAtOnce(t *testing.T) {
	c := newContainer(t, nerdctl, profiles.Default)
	c.dropNamespace("network")
	c.bind(c.host.dir("/home/me/\x1b[2Jsrc", 1000))
	_, refusal := c.harden(t)
	if refusal == nil {
		t.Fatal("not refused")
	}
	var lines []string
	for line := range strings.SplitSeq(refusal.Error(), "\n") {
		if !strings.HasPrefix(line, "    hint: ") {
			lines = append(lines, line)
		}
	}
	expect(t, "refusal", lines, []string{
		`bellglass refused container "web" (profile "default"):`,
		`  host-namespace: the host's network was requested`,
		`  host-mount: /home/me/\x1b[2Jsrc is not under an allowed folder`,
	})
}

func TestSelectProfile(t *testing.T) {
	selectFor := func(from engine, requested string) (*profiles.Profile, error) {
		c := newContainer(t, from, profiles.Default)
		c.Config.Namespaces = map[string]profiles.Choice{"team-a": {DefaultProfile: profiles.Strict}}
		c.annotate("io.kubernetes.cri.sandbox-namespace", "team-a")
		c.annotate(wire.AnnotationProfile, requested)
		return spec.SelectProfile(c.Request, nil)
	}
	for from, want := range map[engine]string{pause: profiles.Strict, ctr: profiles.Default} {
		profile, err := selectFor(from, "")
		assert.NoError(t, err)
		expect(t, string(from), profile.Name, want)
	}
	_, err := selectFor(pause, profiles.Default)
	if reason := asRefusal(t, err).Reasons[0]; reason.Rule != wire.RuleProfile || !strings.Contains(reason.Hint, "strict") {
		t.Errorf("got %+v", reason)
	}
}

func TestEveryRuleHasItsFile(t *testing.T) {
	var want []string
	for _, rule := range declaredRules(t) {
		want = append(want, "rule_"+strings.ReplaceAll(string(rule), "-", "_")+".go")
	}
	got, _ := filepath.Glob("rule_*.go")
	got = slices.DeleteFunc(got, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("the files are %v, want %v", got, want)
	}
}
