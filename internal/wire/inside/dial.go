package inside

const (
	// Dial connects to a TCP port on loopback, prints Connected, and then joins
	// the connection to its own input and output.
	Dial      = "dial"
	Connected = "+"
)
