package main

import (
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/bellglass/bellglass/test/harness"
)

const (
	serverImage = "bellglass.test/server:1"
	published   = "127.0.0.1:7000"
	// connectionsEach are made in one round.
	connectionsEach = 25

	mostAddedMicros, leastRate = 1000, 500
)

// directLink is a veth pair like bellglass's own, to the namespace $0 on the subnet $1.
const directLink = `ip netns add $0
ip link add $0 mtu 65520 type veth peer name eth0 mtu 65520 netns $0
ip address add $1.1/24 dev $0
ip link set $0 up
ip -n $0 link set lo up
ip -n $0 link set eth0 up
ip -n $0 address add $1.2/24 dev eth0`

// measurePorts compares a published port with the same server reached directly over a veth pair.
func measurePorts(d *harness.Daemon, s settings) (table, error) {
	servers := []contender{
		{"runc, direct", harness.Runc, nil},
		{"gVisor, direct", harness.Runc, []string{"--runc-binary", harness.Tool("bin/runsc")}},
		{name: "bellglass, published"},
	}
	t := newTable(servers)
	addresses, err := startServers(d, servers)
	if err != nil {
		return t, err
	}
	micros := func(took time.Duration) float64 { return took.Seconds() * 1e6 }
	rate := func(took time.Duration) float64 { return transferSize / 1e6 / took.Seconds() }
	for _, m := range []struct {
		title, unit string
		wish        wish
		rounds      int
		figure      func(time.Duration) float64
	}{
		{"Connection and one reply", "µs", wantsLittle, s.rounds * connectionsEach, micros},
		{"Download", "MB/s", wantsMuch, s.rounds, rate},
		{"Upload", "MB/s", sendsMuch, s.rounds, rate},
	} {
		var cells []cell
		if err := d.Do(func() (err error) {
			cells, err = inTurn(servers, m.rounds, func(c contender) (sample, error) {
				start := time.Now()
				err := m.wish.ask(addresses[c.name])
				return sample{figure: m.figure(time.Since(start))}, err
			})
			return err
		}); err != nil {
			return t, err
		}
		t.rows = append(t.rows, row{m.title, m.unit, cells, nil})
	}
	median := func(row, column int) float64 { return t.rows[row].cells[column].percentile(50) }
	added, slower := median(0, 2)-median(0, 1), min(median(1, 2), median(2, 2))
	verdict := map[bool]string{true: "meets", false: "**misses**"}
	t.note = fmt.Sprintf("A published port adds %.0f µs to gVisor's connection, which %s %d, and carries %.0f MB/s or more, which %s %d.",
		added, verdict[added <= mostAddedMicros], mostAddedMicros, slower, verdict[slower >= leastRate], leastRate)
	return t, nil
}

// startServers returns the address of each, once it answers.
func startServers(d *harness.Daemon, servers []contender) (map[string]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := d.Import(harness.Busybox().With(serverImage, harness.File{Path: "/bin/bench", From: self})); err != nil {
		return nil, err
	}
	addresses := map[string]string{}
	for i, c := range servers {
		if c.runtime == "" {
			addresses[c.name] = published
			err = d.Run("bellglass", "start", "-p", published+":"+serverPort, serverImage, "/bin/bench", "-serve", "127.0.0.1").Failure()
		} else {
			id, subnet := newID(), fmt.Sprint("10.88.", i)
			addresses[c.name] = net.JoinHostPort(subnet+".2", serverPort)
			if err = d.Run("sh", "-ec", directLink, id, subnet).Failure(); err == nil {
				err = d.Ctr(slices.Concat([]string{"run", "--detach", "--null-io", "--runtime", c.runtime, "--with-ns", "network:/run/netns/" + id},
					c.flags, []string{serverImage, id, "/bin/bench", "-serve", "0.0.0.0"})...).Failure()
			}
		}
		if err == nil {
			err = harness.Await(time.Minute, func() error { return d.Do(func() error { return wantsLittle.ask(addresses[c.name]) }) })
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return addresses, nil
}
