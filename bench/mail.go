package main

import "errors"

func (b *bench) submitRate(with setup, size int, prefer string) func() (reading, error) {
	return b.onPostern(with, func(s *server) (float64, error) {
		return b.rate(mailConnections, s.httpSubmitters(size, prefer))
	})
}

func (b *bench) mail() error {
	const small, large = 10 << 10, 1 << 20
	postfix := func(size int, target float64) contender {
		return contender{"Postfix", target, b.onPostfix("", func(address string) (float64, error) {
			return b.rate(mailConnections, smtpSubmitters(address, "", size))
		})}
	}
	overSMTP := func(size int) func() (reading, error) {
		return b.onPostern(setup{}, func(s *server) (float64, error) {
			return b.rate(mailConnections, smtpSubmitters(s.smtp, s.key, size))
		})
	}
	return errors.Join(
		b.compare("10 KiB mail over HTTP, minimal answer", perSecond, b.submitRate(setup{}, small, minimal), postfix(small, 3)),
		b.compare("10 KiB mail over HTTP, full answer", perSecond, b.submitRate(setup{}, small, full), postfix(small, 2)),
		b.compare("10 KiB mail over SMTP", perSecond, overSMTP(small), postfix(small, 2)),
		b.compare("1 MiB mail over HTTP, minimal answer", perSecond, b.submitRate(setup{}, large, minimal), postfix(large, 2)),
		b.compare("1 MiB mail over SMTP", perSecond, overSMTP(large), postfix(large, 0)),
	)
}
