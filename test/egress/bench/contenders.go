package main

import (
	"fmt"
	"slices"

	"github.com/bellglass/bellglass/test/harness"
)

// open is the peer: runsc with its defaults, driven by runc's shim. Every other
// contender is a profile of bellglass.
const open = "open"

// routedNamespace is what a CNI plugin would make. runsc takes its addresses
// away, so each container needs a new one.
const routedNamespace = `
echo 1 >/proc/sys/net/ipv4/ip_forward
if [ -e /run/netns/open ]; then ip link delete routed; ip netns delete open; fi
ip netns add open
ip link add routed type veth peer name eth0 netns open
ip address add 10.88.0.1/24 dev routed
ip link set routed up
ip -n open -batch - <<END
link set lo up
link set eth0 up
address add 10.88.0.2/24 dev eth0
route add default via 10.88.0.1
END`

type bench struct {
	*harness.Daemon
	runs int
}

// run is ctr run --rm. The result's time leaves out the making of the peer's
// network, and includes that of bellglass's.
func (b *bench) run(contender string, command ...string) (harness.Result, error) {
	flags := []string{"--runtime", harness.Bellglass, "--annotation=io.bellglass.profile=" + contender}
	if contender == open {
		flags = []string{"--runc-binary", harness.Tool("bin/runsc"), "--with-ns", "network:/run/netns/open"}
		if made := b.Run("sh", "-ec", routedNamespace); made.Failure() != nil {
			return made, made.Failure()
		}
	}
	b.runs++
	result := b.Ctr(slices.Concat([]string{"run", "--rm"}, flags, []string{image, fmt.Sprint("bench-", b.runs)}, command)...)
	return result, result.Failure()
}

func (b *bench) timeStart(contender string) (float64, error) {
	result, err := b.run(contender, "true")
	return result.Took.Seconds() * 1000, err
}
