package fault

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	for want, err := range map[string]error{
		"no room (hint: make some)":  Failf("make some", "no %s", "room"),
		"a.toml:3: bad (hint: mend)": Refuse(&Error{File: "a.toml", Line: 3, Cause: "bad", Hint: "mend"}),
		"copy: bad (hint: mend)":     Of(fmt.Errorf("copy: %w", Failf("mend", "bad"))),
		`a\nb`:                       Failf("", "a\nb"),
	} {
		if err.Error() != want {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}

func TestKindSurvivesWrappingAndJSON(t *testing.T) {
	refused := fmt.Errorf("start: %w", Refusef("mend", "bad: %w", fs.ErrNotExist))
	if !errors.Is(refused, ErrRefused) || !errors.Is(refused, fs.ErrNotExist) || errors.Is(Failf("mend", "bad"), ErrRefused) {
		t.Fatal("errors.Is does not tell the kinds apart")
	}
	sent, _ := json.Marshal(Of(refused))
	received := &Error{}
	if err := json.Unmarshal(sent, received); err != nil || !errors.Is(received, ErrRefused) || received.Error() != refused.Error() {
		t.Errorf("%s arrived as %#v, %v", sent, received, err)
	}
}

func TestNearest(t *testing.T) {
	for word, want := range map[string]string{"Memroy": "memory", "cpu": "cpus", "x": "", "network": "", strings.Repeat("m", 1000): ""} {
		if got, _ := Nearest(word, []string{"memory", "cpus", "m"}); got != want {
			t.Errorf("Nearest(%.20q) = %q, want %q", word, got, want)
		}
	}
}
