package mounts

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func inFolder(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func opened(t *testing.T, dir string) *os.File {
	t.Helper()
	file, err := os.Open(dir)
	assert.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func TestUpperComesBackTheSame(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	inFolder(t, from, `mkdir -p a/b empty; echo text >a/b/file; ln a/b/file hard; ln -s /etc/passwd link; mkfifo fifo
		truncate -s 1G sparse; echo end >>sparse; touch "$(printf 'odd\377\nname')"; chmod 1750 a; touch -d 2001-02-03T04:05:06.789 hard a`)
	var stream bytes.Buffer
	assert.NoError(t, writeUpper(&stream, opened(t, from)))
	assert.Equal(t, "the hole is left out", stream.Len() < 1<<20, true)
	cut := bytes.NewReader(stream.Bytes()[:stream.Len()-2])
	assert.NoError(t, readUpper(&stream, opened(t, to)))
	const list = `find . -printf '%p %y %m %n %T@ %l\n' | sort; cat hard; stat -c %s sparse; tail -c 4 sparse`
	assert.Equal(t, "listing", inFolder(t, to, list), inFolder(t, from, list))
	assert.Equal(t, "a cut stream fails", readUpper(cut, opened(t, t.TempDir())) != nil, true)
}

func TestUpperBoundsThePathsOfHardLinks(t *testing.T) {
	dir, long := t.TempDir(), strings.Repeat("n", 200)
	inFolder(t, dir, "mkdir "+long+"; cd "+long+"; touch $(seq 100)")
	write := func() error {
		w := upperWriter{bufio.NewWriter(io.Discard), map[uint64]string{}, 1000}
		return w.entry(opened(t, dir), ".", nil)
	}
	assert.NoError(t, write())
	inFolder(t, dir, "cd "+long+"; ln 1 a; ln 1 b; ln 2 c")
	assert.Contains(t, fmt.Sprint(write()), "the paths of its hard links")
}

// A suspended sandbox's files outlast an upgrade, so this form must stay readable.
func TestUpperOfVersion1(t *testing.T) {
	const stream = `{"name":"Lg==","mode":16877}` + "\n" + `{"name":"YQ==","mode":33188,"size":5}` + "\n" + `{"at":2,"size":3}` + "\nabc{}\n{}\n"
	dir := t.TempDir()
	owned := strings.ReplaceAll(stream, `"mode"`, inFolder(t, dir, `printf '"uid":%d,"gid":%d,"mode"' $(id -u) $(id -g)`))
	assert.NoError(t, readUpper(strings.NewReader(owned), opened(t, dir)))
	assert.Equal(t, "content", inFolder(t, dir, "cat a"), "\x00\x00abc")
}
