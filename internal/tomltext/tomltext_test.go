package tomltext

import (
	"slices"
	"strings"
	"testing"
)

func TestAppendTable(t *testing.T) {
	for name, c := range map[string]struct{ before, after string }{
		"no table":       {"v = 1", "v = 1\n\n[m]\na = [{ p = 1 }]\n"},
		"no key":         {"[m] # why\nb = 2\n", "[m] # why\na = [{ p = 1 }]\nb = 2\n"},
		"header last":    {"[m]", "[m]\na = [{ p = 1 }]\n"},
		"empty array":    {"[m]\na = [] # none\n", "[m]\na = [{ p = 1 }] # none\n"},
		"only a comment": {"[m]\na = [ # {x}\n]\n", "[m]\na = [ # {x}\n{ p = 1 }]\n"},
		"one line":       {"[m]\na = [{p=0}]\n", "[m]\na = [{p=0}, { p = 1 }]\n"},
		"comments":       {"[m]\na = [\n {p=0}, # ]}\n # more\n]\n", "[m]\na = [\n {p=0}, { p = 1 }, # ]}\n # more\n]\n"},
		"CRLF comments":  {"[m]\r\na = [\r\n {p=0} # }\r\n]\r\n", "[m]\r\na = [\r\n {p=0}, { p = 1 } # }\r\n]\r\n"},
		"dotted array":   {"m.a = [{p=0}]\n", "m.a = [{p=0}, { p = 1 }]\n"},
		"dotted sibling": {"m.b = 2\n", "m.a = [{ p = 1 }]\nm.b = 2\n"},
		"array tables":   {"[[m.a]]\np = 0\n", "[[m.a]]\np = 0\n\n[[m.a]]\np = 1\n"},
		"BOM and CRLF":   {bom + "[m]\r\nb = 2\r\n", bom + "[m]\r\na = [{ p = 1 }]\r\nb = 2\r\n"},
		"inside a text":  {"s = '''\n[m]\n'''\n", "s = '''\n[m]\n'''\n\n[m]\na = [{ p = 1 }]\n"},
	} {
		got, err := AppendTable([]byte(c.before), "m", "a", "p = 1")
		if err != nil || string(got) != c.after {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.after)
		}
	}
	if _, err := AppendTable([]byte("m = { b = 2 }\n"), "m", "a", "p = 1"); err == nil || !strings.Contains(err.Error(), "by hand") {
		t.Errorf("an inline table: got %v, want a request to edit by hand", err)
	}
}

func TestRemoveTables(t *testing.T) {
	before := bom + "# mine\r\n[a]\r\nx.gone.k = 1\r\n# mark\r\n  [a.'gone'] # c\r\nlist = [\r\n 1,\r\n]\r\n# theirs\r\n[a.gone.sub]\r\ny = 2\r\n[b]\r\ns = '''\r\n# mark\r\n'''"
	want := bom + "# mine\r\n[a]\r\n# theirs\r\n[b]\r\ns = '''\r\n# mark\r\n'''"
	got, err := RemoveTables([]byte(before), func(key []string) bool { return slices.Contains(key, "gone") }, "# mark")
	if err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestQuoteRoundTrips(t *testing.T) {
	for _, s := range []string{"", `a"b\c`, "line\nbreak\x7f\x00", "é \U0001F600"} {
		table, err := Decode([]byte("k = " + Quote(s)))
		if err != nil || table["k"] != s {
			t.Errorf("%q came back as %q, %v", s, table["k"], err)
		}
	}
}

func TestDecodeNamesAnInvisibleCharacter(t *testing.T) {
	_, err := Decode([]byte("# mine\nversion =\u00a02\n"))
	if err == nil || !strings.HasPrefix(err.Error(), "line 2: it has an invisible character") {
		t.Errorf("got %v", err)
	}
}
