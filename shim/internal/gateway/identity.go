package gateway

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"
)

// Identity is the certificate that the gateway shows a sandbox, in DER.
type Identity struct{ Certificate, Key []byte }

// NewIdentity makes an authority, has it sign one certificate for the hosts,
// and forgets its key. It also returns the authority's certificate, in PEM.
func NewIdentity(hosts []string) (identity Identity, authorityPEM []byte, err error) {
	var keys [2]*ecdsa.PrivateKey
	for i := range keys {
		if keys[i], err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return identity, nil, err
		}
	}
	authorityKey, key := keys[0], keys[1]
	// Long enough for any sandbox, with whose end it is worthless.
	from, until := time.Now().AddDate(0, 0, -1), time.Now().AddDate(10, 0, 0)
	authority := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "bellglass sandbox authority " + rand.Text()[:8]},
		NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
		SubjectKeyId: []byte(rand.Text()[:20]),
	}
	authorityDER, err := x509.CreateCertificate(rand.Reader, authority, authority, authorityKey.Public(), authorityKey)
	if err != nil {
		return identity, nil, err
	}
	identity.Certificate, err = x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "bellglass gateway"}, DNSNames: hosts,
		NotBefore: from, NotAfter: until,
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, authority, key.Public(), authorityKey)
	if err != nil {
		return identity, nil, err
	}
	identity.Key, err = x509.MarshalECPrivateKey(key)
	return identity, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authorityDER}), err
}

func (i Identity) serverConfig() (*tls.Config, error) {
	key, err := x509.ParseECPrivateKey(i.Key)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{i.Certificate}, PrivateKey: key}},
		NextProtos:   []string{nameOfHTTP2, nameOfHTTP1},
	}, err
}
