package safetext

import "testing"

func TestJSON(t *testing.T) {
	const want = `{"a":"é😀\n\u007f\u009b\u202e"}` + "\n"
	if got := string(JSON([]byte("{\"a\":\"é😀\\n\x7f\u009b\u202e\"}\n"))); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
