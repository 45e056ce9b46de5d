package gateway

import (
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"os"
)

// watchAttempts records connections to ports on which nothing listens. The
// kernel refuses those by itself.
func (g *gateway) watchAttempts(packets io.Reader, listening map[uint16]bool) {
	packet := make([]byte, 128)
	for {
		n, err := packets.Read(packet)
		if errors.Is(err, os.ErrClosed) || errors.Is(err, io.EOF) {
			return
		}
		if dialled, ok := destinationOf(packet[:n]); ok && !listening[dialled.Port()] {
			if to, refused := g.judge(dialled); refused != nil {
				_ = g.refuse(to, refused)
			}
		}
	}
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
