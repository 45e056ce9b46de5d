package sandbox

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/user"

	"github.com/bellglass/bellglass/internal/wire"
)

// gitPatience ends a git that waits for ever on a pipe in place of a config.
const gitPatience = 5 * time.Second

// addGitIdentity asks git for the user's name and address, which may depend on
// the folder. To read the user's own config runs nothing that any config names.
// Without git, or without an identity, there is nothing to add.
func addGitIdentity(annotations map[string]string, folder string) {
	ctx, cancel := context.WithTimeout(context.Background(), gitPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", "-C", folder, "config", "--null", "--show-scope", "--get-regexp", `^user\.(name|email)$`)
	if uid, err := strconv.Atoi(os.Getenv("SUDO_UID")); err == nil && os.Geteuid() == 0 {
		invoker, err := user.LookupUid(uid)
		if err != nil {
			return
		}
		cmd.Env = []string{"HOME=" + invoker.Home}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(invoker.Uid), Gid: uint32(invoker.Gid)}}
	}
	output, _ := cmd.Output()
	names := map[string]string{"user.name": wire.AnnotationGitName, "user.email": wire.AnnotationGitEmail}
	for fields := strings.Split(string(output), "\x00"); len(fields) >= 2; fields = fields[2:] {
		// The repository's own config is seen inside, and might include any file.
		if key, value, _ := strings.Cut(fields[1], "\n"); names[key] != "" && (fields[0] == "global" || fields[0] == "system") {
			annotations[names[key]] = value
		}
	}
}
