package egress

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
)

// TLSConfig returns client settings that verify a peer against the system's
// roots or, if ca is not empty, against the PEM certificates in it alone.
func TLSConfig(ca string) (*tls.Config, error) {
	config := &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	if ca != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(ca)) {
			return nil, errors.New(`ca holds no PEM certificate; give one as "file:PATH"`)
		}
	}
	return config, nil
}
