package intake

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/eml"
	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/problem"
)

const maxKeyLength = 256

// A KeyDigest stands for an app's idempotency key. Callers put addresses and
// order numbers in their keys, and the record outlives the message, so the key
// itself is not kept. How a digest is made is part of the stored format.
type KeyDigest [16]byte

// ParseIdempotencyKey reads the value of an Idempotency-Key header: the key
// itself, or the key as a quoted string (RFC 9651 §3.3.3).
func ParseIdempotencyKey(value string) (string, error) {
	key := value
	if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
		key = value[1 : len(value)-1]
		if strings.Contains(key, `\`) {
			key = strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(key)
		}
	}
	if key == "" || len(key) > maxKeyLength || strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", problem.InvalidIdempotencyKey.Errorf(
			"send one Idempotency-Key header of 1 to %d printable ASCII characters, and the same one with each retry", maxKeyLength)
	}
	return key, nil
}

func namedKey(app uuid.UUID, key string) *KeyDigest {
	sum := sha256.Sum256(append(app[:], key...))
	return (*KeyDigest)(sum[:])
}

// fingerprint covers everything that an idempotency key is bound to.
func fingerprint(body mail.Digest, from *string, to []string) mail.Digest {
	data := append(make([]byte, 0, 256), body[:]...)
	add := func(kind byte, address string) {
		data = binary.AppendUvarint(append(data, kind), uint64(len(address)))
		data = append(data, address...)
	}
	if from != nil {
		add('f', *from)
	}
	for _, address := range to {
		add('t', address)
	}
	return sha256.Sum256(data)
}

// runningKeys are the keys of the submissions under way on this node. They live
// in memory so that a crash leaves none stuck; between nodes the store decides.
type runningKeys struct {
	mu   sync.Mutex
	keys map[KeyDigest]struct{}
}

// A claim is one submission's hold on its key, if it has one.
type claim struct {
	running *runningKeys
	key     *KeyDigest
}

func (c *claim) take(key *KeyDigest) error {
	c.running.mu.Lock()
	defer c.running.mu.Unlock()
	if _, taken := c.running.keys[*key]; taken {
		return problem.IdempotencyInProgress.Errorf("another request with this idempotency key is still running; try again to learn its outcome")
	}
	c.running.keys[*key], c.key = struct{}{}, key
	return nil
}

// takeFrom claims the key that the message itself supplies. Without a
// Message-ID there is none, since two identical alerts are two messages.
func (c *claim) takeFrom(m *Message, summary *eml.Summary) error {
	layout, err := eml.Split(m.Raw)
	if err != nil {
		return err
	}
	if value, ok := layout.Get("Idempotency-Key"); ok {
		key, err := ParseIdempotencyKey(value)
		if err != nil {
			return err
		}
		return c.take(namedKey(m.App, key))
	}
	if summary.MessageID != "" {
		return c.take(namedKey(m.App, "\x00"+string(m.Fingerprint[:]))) // no caller's key has a NUL
	}
	return nil
}

func (c *claim) release() {
	if c.key != nil {
		c.running.mu.Lock()
		defer c.running.mu.Unlock()
		delete(c.running.keys, *c.key)
	}
}
