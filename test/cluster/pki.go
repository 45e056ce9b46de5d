package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

const (
	pkiDir          = "/run/cluster/pki/"
	adminKubeconfig = pkiDir + "admin.kubeconfig"
)

// credentials makes an authority and what it signs, as files by path.
func credentials() map[string]string {
	files := map[string]string{}
	var authority *x509.Certificate
	var authorityKey *ecdsa.PrivateKey
	issue := func(name string, certificate *x509.Certificate) {
		key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		certificate.NotBefore, certificate.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(48*time.Hour)
		if certificate.IsCA {
			authority, authorityKey = certificate, key
		}
		signed := must(x509.CreateCertificate(rand.Reader, certificate, authority, key.Public(), authorityKey))
		files[pkiDir+name+".crt"] = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
		files[pkiDir+name+".key"] = string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(key))}))
	}
	issue("ca", &x509.Certificate{Subject: pkix.Name{CommonName: "test cluster"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	for name, subject := range map[string]pkix.Name{
		"apiserver": {CommonName: "kube-apiserver"},
		"admin":     {CommonName: "admin", Organization: []string{"system:masters"}},
		"kubelet":   {CommonName: "system:node:" + NodeName, Organization: []string{"system:nodes"}},
	} {
		issue(name, &x509.Certificate{
			Subject:     subject,
			IPAddresses: []net.IP{net.ParseIP(NodeIP), net.ParseIP(apiServiceIP)},
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		})
		files[pkiDir+name+".kubeconfig"] = fmt.Sprintf(kubeconfig, pkiDir+name)
	}
	return files
}

const kubeconfig = `apiVersion: v1
kind: Config
current-context: test
contexts:
  - name: test
    context: {cluster: test, user: test}
clusters:
  - name: test
    cluster:
      server: https://` + NodeIP + `
      certificate-authority: ` + pkiDir + `ca.crt
users:
  - name: test
    user:
      client-certificate: %[1]s.crt
      client-key: %[1]s.key
`

// must is for calls that fail only when their constant arguments are wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
