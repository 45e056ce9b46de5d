package task

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/hostpath"
)

// A claim marks a container or an exec as being in a caller's hands. It is a
// locked folder, named ID@TOKEN, that also holds the fifos. A killed caller
// leaves it unlocked, which tells the next one to clean up.
type claim struct {
	token string
	dir   *os.File
}

func claimName(id, token string) string { return id + "@" + token }

func newToken() string {
	token := make([]byte, 6)
	_, _ = rand.Read(token) // it never fails
	return hex.EncodeToString(token)
}

// runtimeDir has the same path for containerd, rootless or not.
func runtimeDir(rootless bool) string {
	switch uid, own := os.Geteuid(), os.Getenv("XDG_RUNTIME_DIR"); {
	case uid == 0 && !rootless:
		return "/run"
	case filepath.IsAbs(own):
		return own
	default:
		return "/run/user/" + strconv.Itoa(uid)
	}
}

func (c *Client) claimsDir() (string, error) {
	// The address of a rootless containerd has a PID in it, which a restart changes.
	address := c.Address
	if strings.HasPrefix(address, "/proc/") {
		_, address, _ = strings.Cut(address, "/root/")
	}
	daemon := sha256.Sum256([]byte(address))
	dir := filepath.Join(c.runtimeDir, "bellglass/calls", fmt.Sprintf("%s-%x", c.Namespace, daemon[:4]))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fault.Failf("set XDG_RUNTIME_DIR to a folder of your own that containerd can see", "cannot make a folder for the sandbox's streams: %w", err)
	}
	return dir, nil
}

func (c *Client) newClaim(id, token string) (*claim, error) {
	parent, err := c.claimsDir()
	if err != nil {
		return nil, err
	}
	// This keeps sweep from seeing the folder before it is locked.
	guard, err := hostpath.Lock(parent, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer func() { _ = guard.Close() }()
	path := filepath.Join(parent, claimName(id, token))
	if err := os.Mkdir(path, 0o700); err != nil {
		return nil, err
	}
	dir, err := hostpath.Lock(path, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	return &claim{token, dir}, nil
}

// release gives the claim up. After a failed cleanup the folder stays, for sweep.
func (c *claim) release(cleanupErr error) {
	if cleanupErr == nil {
		_ = os.RemoveAll(c.dir.Name()) // or sweep does
	}
	_ = c.dir.Close()
}

func (c *Client) abandonedClaims(only string) map[*claim]string {
	parent, err := c.claimsDir()
	if err != nil {
		return nil
	}
	guard, err := hostpath.Lock(parent, unix.LOCK_EX)
	if err != nil {
		return nil
	}
	defer func() { _ = guard.Close() }()
	names, _ := guard.Readdirnames(0)
	containers := map[*claim]string{}
	for _, name := range names {
		id, token, _ := strings.Cut(name, "@")
		if only != "" && id != only {
			continue
		}
		if dir, err := hostpath.Lock(filepath.Join(parent, name), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			containers[&claim{token, dir}] = id
		}
	}
	return containers
}
