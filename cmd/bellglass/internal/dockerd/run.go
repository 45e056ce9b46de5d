package dockerd

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"
)

// Trial is a container that holds one static program and nothing else.
type Trial struct {
	Runtime, Program string
	Args, Env        []string
	Annotations      map[string]string
}

// Run returns what the program printed, and leaves no container or image.
func (c *Client) Run(ctx context.Context, t Trial) (stdout, stderr []byte, err error) {
	name := "bellglass-verify-" + strings.ToLower(rand.Text())
	container := "/containers/" + name
	post := func(path, contentType string, body []byte) {
		if err == nil {
			_, err = c.call(ctx, http.MethodPost, path, contentType, bytes.NewReader(body))
		}
	}
	image, err := imageOf(t.Program)
	type hostConfig struct {
		Runtime     string
		Annotations map[string]string
		LogConfig   struct{ Type string }
	}
	config, unwritable := json.Marshal(struct {
		Image      string
		Cmd, Env   []string
		HostConfig hostConfig
	}{name, append([]string{"/program"}, t.Args...), t.Env, hostConfig{t.Runtime, t.Annotations, struct{ Type string }{"local"}}})
	if err := errors.Join(err, unwritable); err != nil {
		return nil, nil, err
	}
	defer func() {
		for _, made := range []string{container + "?force=1", "/images/" + name} {
			_, _ = c.call(context.WithoutCancel(ctx), http.MethodDelete, made, "", nil) // it may not have been made
		}
	}()
	post("/images/create?fromSrc=-&repo="+name, "application/x-tar", image)
	post("/containers/create?name="+name, "", config)
	post(container+"/start", "", nil)
	post(container+"/wait", "", nil)
	if err != nil {
		return nil, nil, err
	}
	logs, err := c.call(ctx, http.MethodGet, container+"/logs?stdout=1&stderr=1", "", nil)
	// Each piece follows 8 bytes: its stream first, and its length in the last four.
	for len(logs) >= 8 {
		end := min(len(logs), 8+int(binary.BigEndian.Uint32(logs[4:])))
		if logs[0] == 1 {
			stdout = append(stdout, logs[8:end]...)
		} else {
			stderr = append(stderr, logs[8:end]...)
		}
		logs = logs[end:]
	}
	return stdout, stderr, err
}

func imageOf(program string) ([]byte, error) {
	content, err := os.ReadFile(program)
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	if err := w.WriteHeader(&tar.Header{Name: "program", Mode: 0o755, Size: int64(len(content))}); err != nil {
		return nil, err
	}
	_, err = w.Write(content)
	err = cmp.Or(err, w.Close())
	return archive.Bytes(), err
}
