package trust

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"time"

	"opsmesh/fsm/access"
	"opsmesh/fsm/roster"
)

const (
	// serverName is in every server's certificate and in no agent's.
	serverName = "server.opsmesh.internal"

	caLife = 30 * 365 * 24 * time.Hour
	// DefaultLife is how long a node's certificate lasts. It is renewed when half of that is left.
	DefaultLife = 90 * 24 * time.Hour
	clockSkew   = 24 * time.Hour

	caKeyPurpose = "the CA key"
)

// NewKey draws a private key, in its stored form.
func NewKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return x509.MarshalECPrivateKey(key)
}

// Authority signs the certificates of a mesh.
type Authority struct {
	Certificate *x509.Certificate
	// AgentLife is how long the certificates of agents last.
	AgentLife time.Duration
	key       *ecdsa.PrivateKey
}

// NewAuthority makes a CA, and returns its certificate and its sealed key.
func NewAuthority(root RootKey) (certificate, sealedKey []byte, err error) {
	stored, err := NewKey()
	if err != nil {
		return nil, nil, err
	}
	key, err := x509.ParseECPrivateKey(stored)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "opsmesh CA " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(caLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	certificate, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return certificate, root.Seal(caKeyPurpose, stored), err
}

// OpenAuthority reverses NewAuthority.
func OpenAuthority(root RootKey, certificate, sealedKey []byte) (*Authority, error) {
	stored, err := root.Open(caKeyPurpose, sealedKey)
	if err != nil {
		return nil, err
	}
	key, keyErr := x509.ParseECPrivateKey(stored)
	parsed, err := x509.ParseCertificate(certificate)
	return &Authority{Certificate: parsed, AgentLife: DefaultLife, key: key}, cmp.Or(keyErr, err)
}

// Issue signs a node's certificate. A server's is also valid for the hosts.
func (a *Authority) Issue(name string, role access.Role, key crypto.PublicKey, hosts ...string) ([]byte, error) {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name, OrganizationalUnit: []string{string(role)}},
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(a.AgentLife),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if role == access.Server {
		template.NotAfter = time.Now().Add(DefaultLife)
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		for _, host := range append([]string{serverName}, hosts...) {
			if ip := net.ParseIP(host); ip != nil {
				template.IPAddresses = append(template.IPAddresses, ip)
			} else if host != "" {
				template.DNSNames = append(template.DNSNames, host)
			}
		}
	}
	return x509.CreateCertificate(rand.Reader, template, a.Certificate, key, a.key)
}

// RenewalTime is when half of a certificate's life is over.
func RenewalTime(c *x509.Certificate) time.Time {
	issued := c.NotBefore.Add(clockSkew)
	return issued.Add(c.NotAfter.Sub(issued) / 2)
}

// NewRequest makes the signing request with which a node asks to join.
func NewRequest(name string, role access.Role, storedKey []byte) ([]byte, error) {
	key, err := x509.ParseECPrivateKey(storedKey)
	if err != nil {
		return nil, err
	}
	subject := pkix.Name{CommonName: name, OrganizationalUnit: []string{string(role)}}
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: subject}, key)
}

// ReadRequest checks that a request's sender holds its key, and returns who it asks to be.
func ReadRequest(der []byte) (roster.Identity, crypto.PublicKey, error) {
	request, err := x509.ParseCertificateRequest(der)
	if err == nil {
		err = request.CheckSignature()
	}
	if err != nil {
		return roster.Identity{}, nil, fmt.Errorf("bad signing request: %w", err)
	}
	who, err := identify(request.Subject, request.RawSubjectPublicKeyInfo)
	return who, request.PublicKey, err
}

func identify(subject pkix.Name, publicKey []byte) (roster.Identity, error) {
	if len(subject.OrganizationalUnit) != 1 {
		return roster.Identity{}, errors.New("the certificate names no role")
	}
	sum := sha256.Sum256(publicKey)
	return roster.Identity{
		Name: subject.CommonName,
		Role: access.Role(subject.OrganizationalUnit[0]),
		ID:   hex.EncodeToString(sum[:16]),
	}, nil
}
