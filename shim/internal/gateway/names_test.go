package gateway

import (
	"fmt"
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/bellglass/bellglass/test/assert"
)

func query(t testing.TB, name string, kind dnsmessage.Type) []byte {
	t.Helper()
	packed, err := (&dnsmessage.Message{
		Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}},
	}).Pack()
	assert.NoError(t, err)
	return packed
}

func TestOnlyAllowedNamesResolve(t *testing.T) {
	s := Settings{Policy: policy(t, testHost, "*.files.test:80", "*.late.test")}
	g, err := newGateway(s, func(e Event) { s.Names = append(s.Names, *e.Named) })
	assert.NoError(t, err)
	lookUp := func(name string, kind dnsmessage.Type) string {
		packed, _, refused := g.answer(query(t, name, kind))
		var reply dnsmessage.Message
		assert.NoError(t, reply.Unpack(packed))
		text := reply.RCode.String()
		for _, answer := range reply.Answers {
			text += " " + netip.AddrFrom4(answer.Body.(*dnsmessage.AResource).A).String()
		}
		if refused != nil {
			text += " " + refused.rule
		}
		return text
	}
	assert.Equal(t, "a name", lookUp(testHost+".", dnsmessage.TypeA), "RCodeSuccess 198.19.0.1")
	assert.Equal(t, "in capitals", lookUp("API.Example.test.", dnsmessage.TypeA), "RCodeSuccess 198.19.0.1")
	assert.Equal(t, "below a domain", lookUp("a.b.files.test.", dnsmessage.TypeA), "RCodeSuccess 198.19.0.2")
	for _, kind := range []dnsmessage.Type{dnsmessage.TypeAAAA, dnsmessage.TypeTXT, dnsmessage.TypeALL} {
		assert.Equal(t, kind.String(), lookUp(testHost+".", kind), "RCodeSuccess")
	}
	for _, name := range []string{"files.test.", "xfiles.test.", "x." + testHost + ".", testHost + ".x.", "*.files.test.", "a\x00.files.test.", "."} {
		assert.Equal(t, name, lookUp(name, dnsmessage.TypeA), "RCodeNameError not-allowed")
	}
	for i := range maxNames {
		g.standIn(Name{fmt.Sprint(i, ".files.test"), "*.files.test"})
	}
	assert.Equal(t, "one too many", lookUp("last.files.test.", dnsmessage.TypeA), "RCodeServerFailure limit")
	assert.Equal(t, "an earlier one", lookUp(testHost+".", dnsmessage.TypeA), "RCodeSuccess 198.19.0.1")
	assert.Equal(t, "another entry's, after the flood", lookUp("a.late.test.", dnsmessage.TypeA), "RCodeSuccess 198.19.64.1")

	g, err = newGateway(s, func(Event) {})
	assert.NoError(t, err)
	assert.Equal(t, "a new one, after a restart", lookUp("b.late.test.", dnsmessage.TypeA), "RCodeSuccess 198.19.64.2")
	assert.Equal(t, "an old one, after a restart", lookUp("a.b.files.test.", dnsmessage.TypeA), "RCodeSuccess 198.19.0.2")

	g, err = newGateway(Settings{Policy: s.Policy, StandIns: new(netip.MustParsePrefix("11.19.0.0/16"))}, func(Event) {})
	assert.NoError(t, err)
	assert.Equal(t, "in the config's range", lookUp(testHost+".", dnsmessage.TypeA), "RCodeSuccess 11.19.0.1")
}
