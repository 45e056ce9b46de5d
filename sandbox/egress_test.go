package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/test/assert"
)

func TestSecretsTravelAsPathsAndNoErrorShowsOne(t *testing.T) {
	const key = "sk-hunter2"
	file := filepath.Join(t.TempDir(), "key")
	assert.NoError(t, errors.Join(os.Chmod(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(key+"\r\n"), 0o600)))
	for want, secrets := range map[string][]Secret{
		`header = "Authorization", prefix = "Bearer "`: {{Host: "API.example.com", File: file}},
		`header = "X-Api-Key", prefix = ""`:            {{Host: "api.example.com", File: file, Header: "X-Api-Key"}},
		"does not exist":                               {{Host: "api.example.com", File: key}},
		"not a host's name":                            {{Host: key + "/", File: file}},
		"not a header's name":                          {{Host: "api.example.com", File: file, Header: "Key: " + key}},
		"cannot be given a secret":                     {{Host: "*.example.com", File: file}},
		"two secrets":                                  {{Host: "a.example", File: file}, {Host: "a.example:8443", File: file}},
	} {
		var changes profiles.Overrides
		err := addSecrets(&changes, secrets)
		got := fmt.Sprint(err, string(changes.Extend("")))
		if assert.Contains(t, got, want); strings.Contains(got, key) || err != nil && !errors.Is(err, ErrRefused) {
			t.Errorf("got %s", got)
		}
	}
}
