package e2b

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/bellglass/bellglass/sandbox"
	"github.com/bellglass/bellglass/test/assert"
)

func TestAKeyIsMadeOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	made, err := readKey(path, func(string) {})
	assert.NoError(t, err)
	assert.Equal(t, "a form that the Python SDK sends", pythonsKey.MatchString(string(made)), true)
	again, err := readKey(path, func(line string) { t.Error(line) })
	assert.NoError(t, err)
	assert.Equal(t, "the key", again, made)

	assert.NoError(t, os.Chmod(path, 0o644))
	_, err = readKey(path, nil)
	assert.Contains(t, fmt.Sprint(err), "every user can read")
}

func TestKeyFiles(t *testing.T) {
	wide := "\xff\xfe"
	for _, c := range testKey + "\r\n" {
		wide += string(c) + "\x00"
	}
	for text, refusal := range map[string]string{
		testKey: "", "\ufeff " + testKey + " \r\n\r\n": "", wide: "",
		"": "not empty", "short": "at least 16", testKey + "\n" + testKey: "one line", testKey + " # mine": "no space",
		"E2B_API_KEY=" + testKey: "a key alone", `"` + testKey + `"`: "a key alone",
	} {
		path := filepath.Join(t.TempDir(), "key")
		assert.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		if got, err := readKey(path, func(string) {}); refusal == "" {
			assert.Equal(t, fmt.Sprintf("the key in %q", text), got, testKey)
		} else {
			assert.Contains(t, fmt.Sprint(err), refusal)
		}
	}
}

func TestSecretsStayOutOfMounts(t *testing.T) {
	dir := t.TempDir()
	assert.NoError(t, os.Mkdir(dir+"/work", 0o700))
	assert.NoError(t, os.Symlink("work", dir+"/link"))
	config := Config{KeyFile: dir + "/work.key", StateDir: dir + "/state", Options: sandbox.Options{Mounts: []sandbox.Mount{{Source: dir + "/work"}}}}
	assert.NoError(t, config.checkMounts())
	config.KeyFile = dir + "/link/new/key"
	assert.Contains(t, fmt.Sprint(config.checkMounts()), "every sandbox could read")
}
