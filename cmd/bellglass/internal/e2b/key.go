package e2b

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/profiles"
)

// key opens the control plane and every sandbox.
type key string

var (
	// usableKey takes base64, but no quotes and no NAME= before the key.
	usableKey = regexp.MustCompile(`^[\w.+/~:-]{16,}=*$`)
	// pythonsKey is the only form that the Python SDK will send.
	pythonsKey = regexp.MustCompile(`^e2b_[0-9a-f]+$`)
)

// readKey first makes the file, if there is none.
func readKey(path string, tell func(string)) (key, error) {
	const remake = "name a file that does not exist, and a key is made"
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		random := make([]byte, 20)
		_, _ = rand.Read(random) // it never fails
		if err := renameio.WriteFile(path, fmt.Appendf(nil, "e2b_%x\n", random), 0o600); err != nil {
			return "", fault.Refusef("name a file in a folder that you can write", "cannot make a key in %s: %w", path, cause(err))
		}
		tell("made a new key in " + path)
	}
	resolved, err := filepath.EvalSymlinks(path)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(resolved)
	}
	if err != nil {
		return "", fault.Refusef(remake, "cannot read the key in %s: %w", path, cause(err))
	}
	secret := profiles.Secret{}
	secret.File, _ = filepath.Abs(resolved) // without a working folder, Read fails too
	// Under sudo, it may be the user's own.
	if owner := info.Sys().(*syscall.Stat_t).Uid; int(owner) != os.Geteuid() {
		secret.Owner = int64(owner)
	}
	text, err := secret.Read()
	switch {
	case err != nil:
		return "", fault.Refuse(err)
	case !usableKey.MatchString(text):
		return "", fault.Refusef(remake, "%s must hold a key alone: at least 16 letters, digits and _ . + / ~ : -, with no space", path)
	case !pythonsKey.MatchString(text):
		tell("E2B's Python SDK will refuse the key in " + path + ", which is not e2b_ and hex digits")
	}
	return key(text), nil
}

// cause leaves off the path, which may be a draft's.
func cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// tokens each open one sandbox, and each opens all that the next does.
type tokens struct {
	// access is for commands and files.
	access string
	// traffic is for the interpreter and the ports.
	traffic string
	// host is a label in the names of the ports, for callers that can send no header.
	host string
}

// tokens follow from the key, so none is stored, and a new key revokes them all.
func (k key) tokens(id string) tokens {
	derive := func(purpose string) string {
		mac := hmac.New(sha256.New, []byte(k))
		mac.Write([]byte(purpose + " " + id))
		return hex.EncodeToString(mac.Sum(nil)[:16])
	}
	return tokens{derive("access"), derive("traffic"), derive("host")}
}

// same takes as long wherever the two differ.
func same(given, secret string) bool { return hmac.Equal([]byte(given), []byte(secret)) }
