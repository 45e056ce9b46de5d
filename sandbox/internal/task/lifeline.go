package task

import (
	"encoding/json"
	"os"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
)

// A lifeline ties a process to its caller, past containerd. The shim cancels the
// process when it is closed, and otherwise sends the outcome down it.
type lifeline struct {
	file *os.File
	// word and at are set when ended closes. word stays nil if the shim has died,
	// or the runtime is another.
	ended chan struct{}
	word  *wire.Outcome
	at    time.Time
}

// listen must follow the start: until the shim has opened the fifo, it reads as ended.
func listen(file *os.File) *lifeline {
	l := &lifeline{file: file, ended: make(chan struct{})}
	go func() {
		defer close(l.ended)
		if word := new(wire.Outcome); json.NewDecoder(file).Decode(word) == nil {
			l.word, l.at = word, time.Now()
		}
	}()
	return l
}

func (l *lifeline) letGo() { _ = l.file.Close() }
