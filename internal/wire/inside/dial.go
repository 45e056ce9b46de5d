package inside

const (
	// Dial connects to a TCP port on loopback, prints Connected, and sends its input
	// there. It prints the answer in pieces, each after its length as a big-endian
	// uint16, and at its end an empty one. It lasts until it is killed or its input
	// ends, since what an ended process has printed waits only seconds for its reader.
	Dial      = "dial"
	Connected = "+"
)
