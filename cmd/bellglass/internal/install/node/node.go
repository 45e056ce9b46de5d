// Package node labels and inspects a Kubernetes node from a pod that runs on it.
package node

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"
)

// Label marks the nodes on which the runtime works; the RuntimeClass selects it.
const Label = "bellglass.io/ready"

const (
	accountDir = "/var/run/secrets/kubernetes.io/serviceaccount/"
	// Under k3s, restarting containerd restarts the API server too.
	patience = 2 * time.Minute
)

// SetReady adds Label to the node or removes it, as the pod's service account.
func SetReady(ctx context.Context, name string, ready bool) error {
	authority, err := os.ReadFile(accountDir + "ca.crt")
	if err != nil {
		return fmt.Errorf("this command runs in the chart's DaemonSet: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	client := &http.Client{
		Timeout:   20 * time.Second,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}},
	}
	defer client.CloseIdleConnections()
	server := net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	value := "null" // which deletes the key
	if ready {
		value = `"true"`
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, Label, value)

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		retry, err := send(ctx, client, "https://"+server+"/api/v1/nodes/"+url.PathEscape(name), patch)
		if err == nil {
			return nil
		}
		if retry {
			select {
			case <-time.After(time.Second):
				continue
			case <-ctx.Done():
			}
		}
		return fmt.Errorf("change the label %s of node %s: %w", Label, name, err)
	}
}

func send(ctx context.Context, client *http.Client, address string, patch []byte) (retry bool, err error) {
	token, err := os.ReadFile(accountDir + "token") // afresh, since kubelet rotates it
	if err != nil {
		return false, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPatch, address, bytes.NewReader(patch))
	if err != nil {
		return false, err
	}
	request.Header.Set("Authorization", "Bearer "+string(bytes.TrimSpace(token)))
	request.Header.Set("Content-Type", "application/merge-patch+json")
	response, err := client.Do(request)
	if err != nil {
		return true, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		return false, nil
	}
	status := struct{ Message string }{response.Status}
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&status)
	return response.StatusCode >= 500 || response.StatusCode == http.StatusTooManyRequests, errors.New(status.Message)
}
