package cli

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestServeNamesBadFlags(t *testing.T) {
	t.Setenv("CONTAINERD_ADDRESS", t.TempDir()+"/none")
	for line, want := range map[string]string{
		"image":                                    "expected --key-file",
		"--key-file k":                             "expected an image",
		"--key-file k image sh":                    "expected only an image",
		"--key-file k --pool -1 image":             "--pool takes a whole number from 0",
		"--key-file k --max-sandboxes 0 image":     "--max-sandboxes takes a whole number from 1",
		"--key-file k --template a image":          "--template takes NAME=IMAGE",
		"--template a=b --template a=c image":      `names "a" twice`,
		"--key-file k --workspace /srv/work image": "needs --shared",
		"--key-file k --publish 8080:80 image":     "publish",
	} {
		var stderr strings.Builder
		status := Run(strings.Fields("bellglass serve "+line), nil, io.Discard, &stderr)
		assert.Contains(t, fmt.Sprint(line, ": ", status, " ", stderr.String()), ": 125 bellglass: ", want)
	}
}
