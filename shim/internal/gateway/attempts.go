package gateway

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// attemptsPerTurn is more than the socket holds, and lets a flood end a turn.
const attemptsPerTurn = 1024

// attempts are connections to ports on which nothing listens. The kernel refuses
// those by itself, and a raw socket shows us their first packets.
type attempts struct {
	packets syscall.RawConn

	mu        sync.Mutex // guards listening, and a packet from its read to its report
	listening []uint16
}

func (a *attempts) ignore(port uint16) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.listening = append(a.listening, port)
}

// watchAttempts lasts until the socket is closed.
func (g *gateway) watchAttempts() {
	for g.attempts.packets.Read(g.reportAttempts) == nil {
	}
}

// reportAttempts reports those that wait, and says whether more may.
func (g *gateway) reportAttempts(fd uintptr) (more bool) {
	g.attempts.mu.Lock()
	defer g.attempts.mu.Unlock()
	var packet [128]byte
	for range attemptsPerTurn {
		n, err := unix.Read(int(fd), packet[:])
		if err != nil {
			return err != unix.EAGAIN
		}
		if dialled, ok := destinationOf(packet[:n]); ok && !slices.Contains(g.attempts.listening, dialled.Port()) {
			if to, refused := g.judge(dialled); refused != nil {
				_ = g.refuse(to, refused)
			}
		}
	}
	return true
}

// destinationOf reads an IPv4 packet that holds TCP.
func destinationOf(packet []byte) (netip.AddrPort, bool) {
	const shortestHeader, addressAt, portAt = 20, 16, 2
	if len(packet) < shortestHeader {
		return netip.AddrPort{}, false
	}
	tcp := 4 * int(packet[0]&0xf)
	if tcp < shortestHeader || len(packet) < tcp+portAt+2 {
		return netip.AddrPort{}, false
	}
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[addressAt:])), binary.BigEndian.Uint16(packet[tcp+portAt:])), true
}
