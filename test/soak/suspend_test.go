//go:build e2e

package soak

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/harness"
)

// counter is a daemon that has its count in memory alone, and notes each step in both kinds of scratch.
const counter = `mkfifo /tmp/ask; setsid sh -c 'exec 3<>/tmp/ask; n=0; while read to <&3; do n=$((n+1)); echo $n >>/tmp/log; echo $n >>~/log; echo $n >$to; done' >/dev/null 2>&1 &`

// askCounter prints the next count, and how many lines each log has.
const askCounter = `mkfifo /tmp/$$; echo /tmp/$$ >/tmp/ask; echo $(cat /tmp/$$) $(wc -l </tmp/log) $(wc -l <~/log); rm /tmp/$$`

// TestSuspendUnderKills strikes at a drawn moment of each suspend and each resume.
// The count shows that no step was lost, and that no older image came back.
func TestSuspendUnderKills(t *testing.T) {
	t.Parallel()
	r, count := newRig(t), 0
	r.Run("bellglass", "start", "--name", "box", harness.BusyboxImage).OK(t)
	r.Run("bellglass", "exec", "box", "sh", "-c", counter).OK(t)
	step := func() {
		t.Helper()
		count++
		r.Run("bellglass", "exec", "--timeout", "1m", "box", "sh", "-c", askCounter).Prints(t, fmt.Sprint(count, count, count))
	}
	took := map[string]time.Duration{}
	for _, verb := range []string{"suspend", "resume"} {
		result := r.Run("bellglass", verb, "box")
		result.OK(t)
		took[verb] = result.Took
	}
	blows := []struct {
		name   string
		strike func(call *harness.Command) error
	}{
		{"the client", func(call *harness.Command) error {
			_ = call.Process.Signal(syscall.SIGKILL) // it may have ended
			return nil
		}},
		{"containerd", func(*harness.Command) error {
			r.Containerd.Kill()
			return r.StartContainerd()
		}},
		{"runsc", func(*harness.Command) error { return r.killImageCall() }},
	}
	for round := range max(*strikes, len(blows)) {
		blow := blows[round%len(blows)]
		for _, verb := range []string{"suspend", "resume"} {
			if verb == "resume" {
				r.Run("bellglass", "suspend", "box").OK(t)
			}
			after := time.Duration(r.random.Int64N(int64(took[verb])))
			t.Logf("seed %d: killing %s, %s into a %s", *seed, blow.name, after, verb)
			call := r.Command("bellglass", verb, "box")
			r.check(call.Start())
			time.Sleep(after)
			r.check(blow.strike(call))
			call.Wait()
			step()
		}
	}
	r.Run("bellglass", "suspend", "box").OK(t)
	r.killShimInResume("box")
	step()
	r.Run("bellglass", "suspend", "box").OK(t)
	r.Run("bellglass", "rm", "box").OK(t)
	r.Run("find", "/var/lib/bellglass/suspended/v1/default", "-mindepth", "1").Prints(t, "")
}

// killShimInResume holds a resume up by a fifo in the place of a part, which the shim is then sure to be reading.
func (r *rig) killShimInResume(id string) {
	const inImage = "cd /var/lib/bellglass/suspended/v1/default/$0@*/image; "
	r.Script(inImage+"mv pages.img ..; mkfifo pages.img", id).OK(r.t)
	call := r.Command("bellglass", "resume", id)
	r.check(call.Start())
	r.Script(inImage+`exec 3>pages.img; mv ../pages.img .
		while :; do for held in /proc/[0-9]*/fd/*; do
			pid=${held#/proc/} pid=${pid%%/*}
			if [[ $pid != $$ && $held -ef /proc/$$/fd/3 ]]; then kill -9 $pid; exit; fi
		done; done`, id).OK(r.t)
	call.Wait()
}

// killImageCall kills the runsc of this containerd's that writes or reads an image, if one runs just now.
func (r *rig) killImageCall() error {
	all, err := r.Processes()
	for _, p := range all {
		if strings.Contains(strings.Join(p.Args, " "), "--image-path=") {
			r.Script(`kill -9 "$0"`, strconv.Itoa(p.PID)) // inside its namespaces; it may have ended
		}
	}
	return err
}
