package egress

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
)

// TLSConfig returns client settings that verify a peer against the system's
// roots and any PEM certificates in ca.
func TLSConfig(ca string) (*tls.Config, error) {
	config := &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	if ca != "" {
		var err error
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, err
		}
		if !config.RootCAs.AppendCertsFromPEM([]byte(ca)) {
			return nil, errors.New(`holds no PEM certificate; give one as "file:PATH"`)
		}
	}
	return config, nil
}
