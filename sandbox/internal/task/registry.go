package task

import (
	"os"
	"path/filepath"

	hostconfig "github.com/containerd/containerd/v2/core/remotes/docker/config"
	"github.com/containerd/errdefs"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// hostDir finds a registry's mirrors and certificates where nerdctl does.
func (c *Client) hostDir(host string) (dir string, err error) {
	base := "/etc"
	if own, err := os.UserConfigDir(); c.Rootless && err == nil {
		base = own
	}
	for _, engine := range []string{"containerd", "docker"} {
		if dir, err = hostconfig.HostDirFromRoot(filepath.Join(base, engine, "certs.d"))(host); !errdefs.IsNotFound(err) {
			break
		}
	}
	return dir, err
}

// credentials are those that 'nerdctl login' or 'docker login' has stored.
func credentials(host string) (user, secret string, err error) {
	if host == "registry-1.docker.io" {
		host = name.DefaultRegistry
	}
	registry, err := name.NewRegistry(host)
	if err != nil {
		return "", "", err
	}
	authenticator, err := authn.DefaultKeychain.Resolve(registry)
	if err != nil {
		return "", "", err
	}
	login, err := authenticator.Authorization()
	switch {
	case err != nil:
		return "", "", err
	case login.IdentityToken != "":
		return "", login.IdentityToken, nil
	}
	return login.Username, login.Password, nil
}
