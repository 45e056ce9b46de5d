package inside

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"syscall"
)

// Kind says what a frame holds. The verbs for files and sessions speak in frames:
// a Kind, a length in four bytes, and that many bytes.
type Kind byte

// The kinds.
const (
	// Data is a piece of a file, or of a command's output.
	Data Kind = 'd'
	// Errors is a piece of a command's error output.
	Errors Kind = 'e'
	// Message is JSON, of the type that the verb names.
	Message Kind = 'm'
	// Done ends an answer or a file, and so does Failed, which holds a Failure.
	Done   Kind = 'z'
	Failed Kind = 'f'
)

const (
	headerSize = 5
	// MaxFrame bounds what a frame holds.
	MaxFrame = 256 << 10
)

// ErrMalformed is the error for bytes that are not the frame that was due.
var ErrMalformed = errors.New("the other side does not speak this release's format")

// Failure is an error as it crosses.
type Failure struct {
	Text  string
	Errno syscall.Errno
}

func (f Failure) Error() string { return f.Text }

func (f Failure) Unwrap() error {
	if f.Errno == 0 {
		return nil
	}
	return f.Errno
}

// Sender writes each frame in one call.
type Sender struct {
	To     io.Writer
	buffer []byte
}

// Send writes one frame.
func (s *Sender) Send(kind Kind, content []byte) error {
	s.buffer = binary.BigEndian.AppendUint32(append(s.buffer[:0], byte(kind)), uint32(len(content)))
	s.buffer = append(s.buffer, content...)
	_, err := s.To.Write(s.buffer)
	return err
}

// Write sends Data.
func (s *Sender) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		piece := p[n:min(len(p), n+MaxFrame)]
		if err = s.Send(Data, piece); err == nil {
			n += len(piece)
		}
	}
	return n, err
}

// Conclude sends Done, or Failed for an error.
func (s *Sender) Conclude(err error) error {
	if err == nil {
		return s.Send(Done, nil)
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	text := err.Error()
	content, _ := json.Marshal(Failure{text[:min(len(text), 8<<10)], errno}) // its types cannot fail
	return s.Send(Failed, content)
}

// Tell sends a Message.
func Tell[T any](s *Sender, message T) error {
	content, err := json.Marshal(message)
	if err != nil {
		return err
	} else if len(content) > MaxFrame {
		return syscall.EMSGSIZE
	}
	return s.Send(Message, content)
}

// Receiver reads frames from a stream that may be hostile.
type Receiver struct {
	From   io.Reader
	buffer []byte
	// unread is what Read has left of the latest frame.
	unread []byte
}

// Next returns a frame, whose content lasts until the next call. Done comes as
// io.EOF, Failed as a Failure, and the stream's end as io.ErrUnexpectedEOF.
func (r *Receiver) Next() (Kind, []byte, error) {
	header, err := r.take(headerSize)
	if err != nil {
		return 0, nil, err
	}
	kind, size := Kind(header[0]), binary.BigEndian.Uint32(header[1:])
	if size > MaxFrame {
		return 0, nil, ErrMalformed
	}
	content, err := r.take(int(size))
	var failure Failure
	switch {
	case err != nil:
		return 0, nil, err
	case kind == Done:
		return 0, nil, io.EOF
	case kind == Failed && json.Unmarshal(content, &failure) == nil:
		return 0, nil, failure
	case kind == Message || (kind == Data || kind == Errors) && size > 0:
		return kind, content, nil
	}
	return 0, nil, ErrMalformed
}

func (r *Receiver) take(size int) ([]byte, error) {
	if size > len(r.buffer) {
		r.buffer = make([]byte, size)
	}
	_, err := io.ReadFull(r.From, r.buffer[:size])
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return r.buffer[:size], err
}

// Read returns Data, up to Done.
func (r *Receiver) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		kind, content, err := r.Next()
		if err != nil {
			return 0, err
		} else if kind != Data {
			return 0, ErrMalformed
		}
		r.unread = content
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Hear reads a Message. Its errors are those of Next.
func Hear[T any](r *Receiver) (message T, err error) {
	kind, content, err := r.Next()
	if err == nil && (kind != Message || json.Unmarshal(content, &message) != nil) {
		err = ErrMalformed
	}
	return message, err
}
