package ports

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/wire"
)

// The layouts of linux/netfilter_ipv4/ip_tables.h, on a 64-bit machine.
type (
	tableHeader struct {
		Name                  [32]byte
		Hooks, Rules, Size    uint32
		FirstRules, LastRules [unix.NF_INET_NUMHOOKS]uint32
		_                     [12]byte // counters
	}
	ruleHeader struct {
		Source, Destination, SourceMask, DestinationMask [4]byte
		In, Out, InMask, OutMask                         [unix.IFNAMSIZ]byte
		Protocol                                         uint16
		_                                                [6]byte // flags and a cache
		TargetAt, Size                                   uint16
		_                                                [20]byte // counters
	}
	targetHeader struct {
		Size uint16
		Name [30]byte
	}
	verdict struct {
		Code int32
		_    [4]byte
	}
	translation struct {
		Ranges, Flags       uint32
		First, Last         [4]byte
		FirstPort, LastPort uint16
		_                   [4]byte
	}
)

// NATTable is what gVisor needs in order to deliver the link's connections to
// 127.0.0.1, where they also find a server that listens on every address:
//
//	iptables -t nat -A PREROUTING -i LINK -p tcp -d DOOR -j DNAT --to 127.0.0.1
//
// Unlike route_localnet, that leaves loopback closed to every other link.
func NATTable() []byte {
	const accept, changesAddress = -2, 1
	fromLink := ruleHeader{Destination: door.As4(), DestinationMask: [4]byte(oneHost(door).Mask), Protocol: unix.IPPROTO_TCP}
	copy(fromLink.In[:], wire.PortsLink)
	copy(fromLink.InMask[:], slices.Repeat([]byte{0xff}, len(wire.PortsLink)+1))
	// gVisor wants a port even where it is to stay.
	rules := rule(fromLink, "DNAT", translation{Ranges: 1, Flags: changesAddress, First: loopback.As4(), Last: loopback.As4(), FirstPort: 1, LastPort: 1})

	table := tableHeader{Rules: 1}
	copy(table.Name[:], "nat")
	for _, hook := range []int{unix.NF_INET_PRE_ROUTING, unix.NF_INET_LOCAL_IN, unix.NF_INET_LOCAL_OUT, unix.NF_INET_POST_ROUTING} {
		if table.LastRules[hook] = uint32(len(rules)); hook != unix.NF_INET_PRE_ROUTING {
			table.FirstRules[hook] = table.LastRules[hook]
		}
		table.Hooks |= 1 << hook
		table.Rules++
		rules = append(rules, rule(ruleHeader{}, "", verdict{Code: accept})...)
	}
	table.Size = uint32(len(rules))
	return append(encode(table), rules...)
}

func rule[T verdict | translation](header ruleHeader, name string, details T) []byte {
	var target targetHeader
	copy(target.Name[:], name)
	target.Size = uint16(binary.Size(target) + binary.Size(details))
	header.TargetAt = uint16(binary.Size(header))
	header.Size = header.TargetAt + target.Size
	return slices.Concat(encode(header), encode(target), encode(details))
}

func encode[T tableHeader | ruleHeader | targetHeader | verdict | translation](part T) []byte {
	data, _ := binary.Append(nil, binary.NativeEndian, part) // each has a fixed size
	return data
}
