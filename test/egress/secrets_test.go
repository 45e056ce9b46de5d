//go:build e2e

package egress

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

const secretsProfile = `allow = ["api.example.test", "api.example.test:80", "files.example.test"]
[egress.hosts."api.example.test"]
requests = ["POST /v1/messages", "GET /v1/**"]
max_request = "1KiB"
secrets = [{ file = "` + secretFile + `", header = "Authorization", prefix = "Bearer ", env = "API_KEY" }]`

func testSecrets(t *testing.T, w world) {
	b := w.start(t, harness.Bellglass, toolsImage, harness.Profile("secrets"))
	const call = `curl -sS -H "Authorization: Bearer $API_KEY" `
	const status = call + `-o /dev/null -w '%{http_code} HTTP/%{http_version}' `

	t.Run("only its host gets it, over TLS", func(t *testing.T) {
		b.sh(status+"-d hi https://api.example.test/v1/messages").Prints(t, "200 HTTP/2")
		assert.Equal(t, "the API's header", w.arrived(t, "POST api.example.test/v1/messages").Authorization, "Bearer "+secret)
		b.sh(call + "http://api.example.test/v1/models").OK(t)
		assert.Equal(t, "the header over plain HTTP", w.arrived(t, "GET api.example.test/v1/models").Authorization, "")

		w.site.Handle("/v1/moved", http.RedirectHandler("https://files.example.test/", http.StatusFound))
		b.sh(call + "--location-trusted https://api.example.test/v1/moved").OK(t)
		assert.Equal(t, "another host's header", w.arrived(t, "GET files.example.test/").Authorization, "Bearer bellglass-placeholder")
	})

	t.Run("request rules", func(t *testing.T) {
		b.sh(call+"-X DELETE https://api.example.test/v1/messages").
			Prints(t, "bellglass blocked this request to api.example.test (request: DELETE /v1/messages)")
		b.sh(status+"--path-as-is https://api.example.test/v1/%2e%2e/admin").Prints(t, "403 HTTP/2")
		b.sh(status+"-H 'Host: files.example.test' https://api.example.test/v1/models").Prints(t, "403 HTTP/2")
		b.sh("head -c 1025 /dev/zero | "+status+"--http1.1 --data-binary @- https://api.example.test/v1/messages").Prints(t, "413 HTTP/1.1")
		w.nothingArrived(t)
		w.awaitRecord(t, "api.example.test:443 blocked request-size")
		w.awaitRecord(t, "api.example.test:443 allowed POST /v1/messages")
	})

	t.Run("a reply streams", func(t *testing.T) {
		// The second line comes only once the client has shown that it has the first.
		heard := make(chan struct{})
		w.site.HandleFunc("/v1/heard", func(http.ResponseWriter, *http.Request) { close(heard) })
		w.site.HandleFunc("/v1/stream", func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprintln(w, "first")
			_ = http.NewResponseController(w).Flush()
			select {
			case <-heard:
				_, _ = fmt.Fprintln(w, "second")
			case <-r.Context().Done():
			}
		})
		b.sh(`curl -sN https://api.example.test/v1/stream | { read line; echo $line; curl -s https://api.example.test/v1/heard; cat; }`).
			Prints(t, "first\nsecond")
	})

	t.Run("--secret needs no profile", func(t *testing.T) {
		// As under sudo, the file and its folder are a user's.
		const file, key = "/run/user-home/key", "sk-91c2-from-a-flag"
		assert.NoError(t, w.WriteFile(file, key+"\n"))
		w.Run("sh", "-ec", "chmod 600 "+file+"; chown -R 1000 /run/user-home").OK(t)
		flag := "--secret=api.example.test=" + file
		w.Run("bellglass", "start", "--name=keyed", flag+",env=API_KEY", toolsImage).OK(t)
		w.Run("bellglass", "exec", "keyed", "sh", "-ec", "echo $API_KEY; curl -sS https://api.example.test/flag").Prints(t, "bellglass-placeholder\nhello")
		assert.Equal(t, "the header", w.arrived(t, "GET api.example.test/flag").Authorization, "Bearer "+key)
		w.Run("sh", "-c", "grep -rlsa -D skip --exclude-dir=rootfs --exclude-dir=snapshots --exclude-dir=blobs 'sk-91c[2]' "+
			"/var/log /var/lib /run/containerd /run/user-home || true").Prints(t, file)
		w.Run("bellglass", "rm", "keyed").OK(t)
		w.Run("bellglass", "run", flag, "--workspace=/run/user-home", toolsImage, "true").Fails(t, "would show the secret")
	})

	t.Run("it is nowhere inside, and in no log", func(t *testing.T) {
		// In two parts, or the search would find its own arguments.
		pattern := "'" + secret[:5] + "[" + secret[5:6] + "]" + secret[6:] + "'"
		// All but the image, which was built before and lies on a read-only root.
		search := `grep -rlsaE -D skip -e ` + pattern + ` -e 'PRIVATE KE[Y]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline ` +
			`$(awk '$2 != "/" && $2 !~ "^/(proc|sys)" {print $2}' /proc/mounts) || true`
		b.sh(search).Prints(t, "")
		onHost := `grep -rlsa -D skip --exclude-dir=rootfs ` + pattern + ` /var/log /run/containerd /etc/bellglass /proc/[0-9]*/environ /proc/[0-9]*/cmdline || true`
		w.Run("sh", "-c", onHost).Prints(t, secretFile)

		told := w.start(t, harness.Bellglass, toolsImage, "--env=API_KEY="+secret)
		if found := told.sh(search).OK(t); !strings.Contains(found, "environ") {
			t.Errorf("the search misses a key that is inside: %q", found)
		}
	})
}

func TestSecretsFailClosed(t *testing.T) {
	w := newWorld(t, settings(`[mounts]
		allow = ["/etc/bellglass"]`, map[string]string{"secrets": secretsProfile}), harness.Busybox())
	w.Sh("echo $API_KEY", harness.Profile("secrets"), "--env=API_KEY=mistake").Prints(t, "bellglass-placeholder")
	w.Sh("true", harness.Profile("secrets"), "--volume=/etc/bellglass:/mnt:ro").Fails(t, "would show the secret")
	w.Sh("true", "--volume=/etc/bellglass:/mnt:ro").Fails(t, `profile "default"`, "would show the secret")
	w.Sh("true", "--volume=/etc/bellglass/profiles:/mnt:ro").OK(t)
	w.Run("chmod", "644", secretFile).OK(t)
	w.Sh("true", harness.Profile("secrets")).Fails(t, "every user can read", "chmod")
	w.Run("rm", secretFile).OK(t)
	w.Sh("true", harness.Profile("secrets")).Fails(t, secretFile, "no such file")
}
