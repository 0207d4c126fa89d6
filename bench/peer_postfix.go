package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Postfix syncs each message before its 250. These settings only take away
// what would slow it: look-ups, flow control and the default caps.
const postfixMain = `compatibility_level = 3.6
queue_directory = DIR/queue
data_directory = DIR/data
myhostname = bench.example.com
mydestination =
mynetworks = 127.0.0.0/8
inet_protocols = ipv4
alias_maps =
in_flow_delay = 0
message_size_limit = 20000000
smtpd_peername_lookup = no
smtpd_client_connection_count_limit = 0
smtp_dns_support_level = disabled
smtp_destination_concurrency_limit = 32
initial_destination_concurrency = 32
max_use = 100000
`

const postfixMaster = `ADDRESS inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
flush unix n - n 1000? 0 flush
proxymap unix - - n - - proxymap
smtp unix - - n - - smtp
error unix - - n - - error
retry unix - - n - - error
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
`

// onPostfix relays all mail to sink. Without one it holds the mail, which
// spares it all work after the 250.
func (b *bench) onPostfix(sink string, measure func(address string) (float64, error)) func() (reading, error) {
	return func() (reading, error) {
		p, err := b.newProcess()
		if err != nil {
			return reading{}, err
		}
		settings := "defer_transports = smtp\nsmtpd_client_restrictions = check_client_access static:HOLD\n"
		if host, port, ok := strings.Cut(sink, ":"); ok {
			settings = fmt.Sprintf("relayhost = [%s]:%s\nsmtp_connection_cache_destinations = static:all\n", host, port)
		}
		fill := strings.NewReplacer("DIR", p.dir, "ADDRESS", p.address).Replace
		err = errors.Join(
			os.WriteFile(filepath.Join(p.dir, "main.cf"), []byte(fill(postfixMain+settings)), 0o644),
			os.WriteFile(filepath.Join(p.dir, "master.cf"), []byte(fill(postfixMaster)), 0o644),
			os.Mkdir(filepath.Join(p.dir, "queue"), 0o755),
			exec.CommandContext(b.ctx, "/usr/sbin/postfix", "-c", p.dir, "check").Run(), // makes the queue's folders
		)
		if err != nil {
			return reading{}, fmt.Errorf("setting up Postfix, which needs root: %w", err)
		}
		daemons, err := exec.CommandContext(b.ctx, "/usr/sbin/postconf", "-c", p.dir, "-h", "daemon_directory").Output()
		if err == nil {
			err = p.start(filepath.Join(strings.TrimSpace(string(daemons)), "master"), "-c", p.dir)
		}
		if err != nil {
			return reading{}, err
		}
		return p.measure(func() (float64, error) { return measure(p.address) })
	}
}
