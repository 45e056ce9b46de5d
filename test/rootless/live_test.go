//go:build e2e

package rootless

import "testing"

func TestLiveMountIsGuarded(t *testing.T) {
	u := newUser(t)
	acceptUnenforcedLimits(t, u)
	u.Script("git init -q project; echo secret >project/.env").OK(t)
	u.Run("bellglass", "run", "--writable-git", "--workspace", "project", busybox, "sh", "-ec", "touch .git/hooks/allowed; cat .env").Prints(t, "secret")

	u.Run("bellglass", "start", "--name", "first", "--workspace", "project", "--hide", ".env", busybox).OK(t)
	inside := func(script string) []string { return []string{"exec", "first", "sh", "-ec", script} }
	u.Run("bellglass", inside("cat .env; touch set /tmp/armed; chmod 6755 set /tmp/armed; cp /tmp/armed made; mkdir team; chmod 2775 team")...).Prints(t, "")
	u.Script("cd project; stat -c '%a %u:%g' set made team").Prints(t, "755 "+owner+"\n755 "+owner+"\n2775 "+owner)
	u.Run("bellglass", inside("touch .git/hooks/pre-commit")...).Fails(t, "Read-only file system")
	u.Run("bellglass", "run", "--workspace", "project", busybox, "true").Fails(t, `container "first" writes it`)
	u.Run("bellglass", "rm", "first").OK(t)
}
