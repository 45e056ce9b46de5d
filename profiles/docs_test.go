package profiles

import (
	"os"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/seccomp"
	"github.com/bellglass/bellglass/test/assert"
)

func readManual(t *testing.T) string {
	t.Helper()
	manual, err := os.ReadFile("../docs/profiles.md")
	assert.NoError(t, err)
	return string(manual)
}

func TestManualExamplesLoad(t *testing.T) {
	files, configs := map[string]string{}, []string{}
	for _, rest := range strings.Split(readManual(t), "```toml\n# ")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		if name, text, _ := strings.Cut(block, "\n"); name == "config.toml" {
			configs = append(configs, text)
		} else {
			files[name] = text
		}
	}
	if len(files) == 0 || len(configs) == 0 {
		t.Fatal("found no examples")
	}
	for _, text := range configs {
		files["config.toml"] = text
		assert.NoError(t, load(t, files).Check())
	}
}

func TestManualNamesEveryKeyAndGroup(t *testing.T) {
	manual := readManual(t)
	for key, home := range homeOfKey {
		if home != inProfile && !strings.Contains(manual, "`"+key+"`") {
			t.Errorf("the manual lacks the key %s", key)
		}
	}
	for _, group := range seccomp.Groups() {
		if !strings.Contains(manual, "| `"+string(group)+"` |") {
			t.Errorf("the manual lacks the group %s", group)
		}
	}
}
