package envd

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"connectrpc.com/connect"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire/inside"
	"github.com/bellglass/bellglass/sandbox"
)

// Code that is written for E2B expects this user and this home.
const (
	user = "user"
	Home = "/home/" + user
)

// profile is needed because the SDKs run each command in a login shell.
const profile = `# /etc/profile may have replaced the PATH that the image or the caller set.
case ":$PATH:" in
*":$` + inside.EnvPath + `:"*) ;;
*) PATH=${` + inside.EnvPath + `:+$` + inside.EnvPath + `:}$PATH ;;
esac
if [ -n "$BASH_VERSION" ] && [ -f "$HOME/.bashrc" ]; then . "$HOME/.bashrc"; fi
`

// Options gives a sandbox that is yet to be started its Home.
func Options(options sandbox.Options) sandbox.Options {
	options.Env = append(slices.Clone(options.Env), "HOME="+Home)
	return options
}

// Warm does, for a new sandbox, all that its first command would have to wait for.
func Warm(ctx context.Context, client *sandbox.Client, id string) error {
	supervised := make(chan error, 1)
	go func() {
		sessions := client.Sessions(id)
		_, err := sessions.List(ctx) // which starts the supervisor
		sessions.Close()
		supervised <- err
	}()
	_, err := client.PutNewFile(ctx, id, sandbox.NewFile{Path: Home + "/.profile", Content: strings.NewReader(profile), KeepExisting: true})
	if unsupervised := <-supervised; err == nil {
		return unsupervised
	} else if codeOf(err) == connect.CodePermissionDenied {
		return fault.Refusef("add --tmpfs "+Home, "the home that E2B's clients expect takes no files: %s", fault.Of(err).Cause)
	}
	return err
}

// resolve counts a path from Home.
func resolve(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		name = "." + name[1:]
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(Home, name)
}

func checkUser(name string) error {
	if name == "" || name == user {
		return nil
	}
	return connect.NewError(connect.CodePermissionDenied,
		fmt.Errorf("bellglass runs nothing as %.40q: a sandbox has one user, who is not root (hint: leave out the user, and build what needs root into the image)", name))
}
