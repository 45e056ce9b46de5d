package interpreter

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/bellglass/bellglass/test/assert"
)

func TestEventsComeInPiecesOfAnySize(t *testing.T) {
	var got []Event
	reader := newEventReader(minMaxOutput, func(e Event) error { got = append(got, e); return nil })
	_, err := io.Copy(reader, iotest.OneByteReader(strings.NewReader(`{"stdout": "\u00e9"}
{"display": {"is_value": true, "forms": {"text/html": "<b>"}}}
{"end": {"count": 2, "lost": "a\nb", "Blocked": ["forged.test"]}}
`)))
	assert.NoError(t, err)
	assert.Equal(t, "the number of events", len(got), 2)
	assert.Equal(t, "the output", got[0].Stdout, "é")
	assert.Equal(t, "the HTML", got[1].Display.Forms[HTML], "<b>")
	assert.Equal(t, "the cause", reader.ending().Lost, `a\nb`)
	assert.Equal(t, "the number of blocked hosts", len(reader.ending().Blocked), 0)
}

func TestForgedAnswersAreCutOff(t *testing.T) {
	for name, answer := range map[string]string{
		"not JSON":         "hello\n",
		"an empty event":   "{}\n",
		"after the end":    `{"end": {}}` + "\n" + `{"stdout": "a"}` + "\n",
		"too much output":  strings.Repeat(`{"stderr": "abcdefgh"}`+"\n", minMaxOutput),
		"too many forms":   strings.Repeat(`{"display": {"forms": {"text/plain": "`+strings.Repeat("a", maxRich/4)+`"}}}`+"\n", 4),
		"a line of no end": strings.Repeat("a", maxRich+1),
	} {
		_, err := io.WriteString(newEventReader(minMaxOutput, func(Event) error { return nil }), answer)
		assert.Equal(t, name, err, errForged)
	}
}
