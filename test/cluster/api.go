package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// newAPIClient reaches the API server as the administrator. Tests poll through
// it, since each start of kubectl costs a tenth of a second of CPU.
func (c *Cluster) newAPIClient(files map[string]string) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(files[pkiDir+"ca.crt"]))
	admin := must(tls.X509KeyPair([]byte(files[pkiDir+"admin.crt"]), []byte(files[pkiDir+"admin.key"])))
	return &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		ForceAttemptHTTP2: true,
		TLSClientConfig:   &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{admin}, MinVersion: tls.VersionTLS13},
		DialContext: func(_ context.Context, network, address string) (conn net.Conn, err error) {
			err = c.Do(func() (err error) {
				conn, err = net.DialTimeout(network, address, time.Minute)
				return err
			})
			return conn, err
		},
	}}
}

// An APIError is a request that the API server turned down.
type APIError struct {
	Code    int
	Message string
}

func (e *APIError) Error() string { return fmt.Sprintf("status %d: %s", e.Code, e.Message) }

// Request sends YAML, if any, to the API server and returns the answer.
func (c *Cluster) Request(method, path, yaml string) ([]byte, error) {
	return c.RequestWith(http.Header{"Content-Type": {"application/yaml"}}, method, path, yaml)
}

// RequestWith is Request with other headers.
func (c *Cluster) RequestWith(header http.Header, method, path, body string) ([]byte, error) {
	request, err := http.NewRequest(method, "https://"+NodeIP+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := c.api.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return answer, err
	}
	failure := &APIError{Code: response.StatusCode, Message: string(answer)}
	_ = json.Unmarshal(answer, failure) // not every answer is JSON
	return nil, failure
}

// Read fetches the object at an API path.
func Read[T any](c *Cluster, path string) (object T, err error) {
	answer, err := c.Request(http.MethodGet, path, "")
	if err == nil {
		err = json.Unmarshal(answer, &object)
	}
	return object, err
}
