package textfile

import "testing"

func TestNormalize(t *testing.T) {
	for saved, want := range map[string]string{
		"":                "",
		"a":               "a",
		"\ufeffé\r\n":     "é\n",
		"\ufeff\ufeffa\n": "a\n",
		"a\rb\r":          "a\nb\n",
		"# a\rb\n":        "# a\rb\n",
		"caf\xe9":         "caf\xe9",

		"\xff\xfe\xe9\x00\r\x00\n\x00":     "é\n",
		"\xfe\xff\xd8\x3d\xde\x00\x00\x0a": "😀\n",
		"\xff\xfe\xff\xfea\x00":            "a",
	} {
		if got := Normalize([]byte(saved)); string(got) != want {
			t.Errorf("%q reads as %q, want %q", saved, got, want)
		}
	}
}
