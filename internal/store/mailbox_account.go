package store

import (
	"encoding/hex"
	"strconv"

	"github.com/postern-relay/postern/internal/db"
	"github.com/postern-relay/postern/internal/relay"
)

// A relayAccount names the counters that an app's caps are held against.
type relayAccount string

func accountOf(key relay.Key) relayAccount {
	app := key.App()
	return relayAccount(hex.EncodeToString(app[:]))
}

func (a relayAccount) lock() db.Lock     { return db.Quota("relay_" + string(a)) }
func (a relayAccount) mailboxes() string { return "relay_mailboxes_" + string(a) }

// byteCounters are the two totals that a waiting envelope is part of.
type byteCounters struct{ app, sender string }

func (a relayAccount) byteCounters(sender int64) byteCounters {
	return byteCounters{
		app:    "relay_bytes_" + string(a),
		sender: "relay_sender_" + string(a) + "_" + strconv.FormatInt(sender, 16),
	}
}

func (c byteCounters) add(tx *db.Tx, charge int64) {
	tx.Add(c.app, charge)
	tx.Add(c.sender, charge)
}

// read leaves out the sender's total where the whole app holds too little for it to matter.
func (c byteCounters) read(counter func(string) (int64, error), limits *relay.Limits) (used relay.Usage, err error) {
	used.AppBytes, err = counter(c.app)
	if err == nil && limits.AddressBytes > 0 && used.AppBytes+safeDistance > limits.AddressBytes {
		used.AddressBytes, err = counter(c.sender)
	}
	return used, err
}
