package profiles

import (
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
)

const defaultValidatorTimeout = 2 * time.Second

// Validator is a policy server that must approve each create and exec.
type Validator struct {
	// URL is empty where there is none. Its host is a loopback address, unless
	// Socket is set.
	URL string
	// Socket is a Unix socket to use in place of the URL's host.
	Socket  string
	Timeout time.Duration
}

func (val *Validator) read(v value) error {
	const example = `write url = "http://127.0.0.1:8181/v1/data/bellglass/decision"`
	val.Timeout = defaultValidatorTimeout
	err := keys{"url": alreadyRead, "socket": absolutePath(&val.Socket), "timeout": duration(&val.Timeout)}.table(v)
	if err != nil {
		return err
	}
	if field, _ := v.lookup("timeout"); val.Timeout == 0 || val.Timeout > maxValidatorTimeout {
		return field.fail(`write a time such as "2s"`, "the validator's timeout must be at most %s", maxValidatorTimeout)
	}
	field, found := v.lookup("url")
	if !found {
		return v.fail(example, "the url is missing")
	}
	text, err := field.text()
	if err != nil {
		return err
	}
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Scheme != "http" || parsed.Hostname() == "" || parsed.User != nil {
		return field.fail(example, "%s is not a plain http:// address", field.shown())
	}
	// A name could resolve anywhere, and the commands would follow it.
	if fold(parsed.Hostname()) == "localhost" {
		parsed.Host = "127.0.0.1" + parsed.Host[len("localhost"):]
	}
	if address, _ := netip.ParseAddr(parsed.Hostname()); val.Socket == "" && !address.IsLoopback() {
		return field.fail("run the policy server on this machine, on 127.0.0.1 or with socket = a Unix socket", "%s is not a loopback address", fault.Quote(parsed.Hostname()))
	}
	val.URL = parsed.String()
	return nil
}
