package config

import (
	"fmt"
	"iter"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/postern-relay/postern/internal/wire"
)

// longest bounds durations, so that adding one to today cannot overflow.
const longest = 100 * 365 * 24 * time.Hour

var (
	appID          = regexp.MustCompile(`(?i)^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	nameLetters    = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN_.-]*$`)
	pushTopic      = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]{0,154}$`)
	addressPattern = regexp.MustCompile(`^([^\s<>,]+@[^\s<>,@]+|[^\s<>,@]*\*[^\s<>,@]*)$`)
)

const plainNameRule = "up to 64 letters, digits, dots, dashes and underscores"

// isPlainName counts apart from the pattern, where a bound would cost every command 5 ms.
func isPlainName(s string) bool { return nameLetters.MatchString(s) && utf8.RuneCountInString(s) <= 64 }

func readApps(root *table, s *Settings) {
	names := map[string]string{} // by id
	for name, t := range root.named("apps") {
		app := App{Name: name, ID: get(t, "id", "", anAppID), Relay: readRelay(t.table("relay"), s)}
		switch other, taken := names[app.ID]; {
		case app.ID == "":
			t.failf("id", "is required; a new one is %q", newAppID())
		case app.ID == wire.PairingApp:
			t.failf("id", "is reserved for pairing; a new one is %q", newAppID())
		case taken:
			t.failf("id", "is also the id of the app %s; a new one is %q", other, newAppID())
		}
		names[app.ID] = name
		for name, t := range t.named("routes") {
			app.Routes = append(app.Routes, readRoute(name, t))
		}
		app.Mail = readMail(t.table("mail"), app.Routes)
		s.Apps = append(s.Apps, app)
	}
	if len(s.Apps) == 0 && !root.doc.source.StoreOnly {
		root.failf("apps", "there is none; add the lines [apps.default] and id = %q", newAppID())
	}
}

// named yields the tables under key, whose names the user chose, in file order.
func (t *table) named(key string) iter.Seq2[string, *table] {
	return func(yield func(string, *table) bool) {
		all := t.table(key)
		for _, name := range all.keys() {
			if !isPlainName(name) {
				all.failf(name, "a name is "+plainNameRule)
			}
			if inner := all.table(name); inner.values != nil && !yield(name, inner) {
				return
			}
		}
	}
}

func newAppID() string { return uuid.Must(uuid.NewV7()).String() }

func anAppID(value any) (string, error) {
	id, _ := value.(string)
	if !appID.MatchString(id) {
		return "", fmt.Errorf("must be a UUID of version 7; a new one is %q", newAppID())
	}
	return strings.ToLower(id), nil
}

func readRelay(t *table, s *Settings) Relay {
	positive := aCount(1, math.MaxInt32)
	r := Relay{
		Envelopes:        get(t, "envelopes", 64, aCount(1, 4096)),
		MailboxBytes:     get(t, "mailbox_bytes", 32*mib, aSize(1, unbounded)),
		Idle:             get(t, "idle", 720*time.Hour, aDuration(time.Second, longest)),
		WriteRate:        get(t, "write_rate", 5000, positive),
		ReadRate:         get(t, "read_rate", 10_000, positive),
		Mailboxes:        get(t, "mailboxes", 1_000_000, aCount[int64](1, unbounded)),
		Storage:          get(t, "storage", 20*gib, aSize(1, unbounded)),
		AddressBytes:     get(t, "address_bytes", 1*gib, aSize(1, unbounded)),
		AddressMailboxes: get(t, "address_mailboxes", 1000, positive),
		AddressUploads:   get(t, "address_uploads", 128, positive),
		Signal:           get(t, "signal", false, aBool),
		ICE:              get(t, "ice", false, aBool),
		PushTopic:        get(t, "push_topic", "", matching(pushTopic, `an app's bundle id, like "com.example.app"`)),
		Suspended:        get(t, "suspended", false, aBool),
	}
	r.MessageBytes = get(t, "message_bytes", min(wire.MaxPlaintext, r.MailboxBytes), aSize(1, wire.MaxPlaintext))
	if r.MessageBytes > r.MailboxBytes {
		t.failf("message_bytes", "must be at most mailbox_bytes")
	}
	if r.PushTopic != "" && s.APNs == nil && s.FCM == nil {
		t.failf("push_topic", "needs push.apns or push.fcm at the top of the file")
	}
	if r.ICE && len(s.ICE.STUN)+len(s.ICE.TURN) == 0 {
		t.failf("ice", "needs ice.stun or ice.turn at the top of the file")
	}
	return r
}

func readMail(t *table, routes []Route) Mail {
	m := Mail{
		Senders:    get(t, "senders", nil, someOf(anAddressPattern)),
		DailyQuota: get(t, "daily_quota", 0, aCount[int64](0, unbounded)),
		Rate:       get(t, "rate", 0, aRate),
		InFlight:   get(t, "in_flight", 0, aCount(0, math.MaxInt32)),
		Storage:    get(t, "storage", 20*gib, aSize(0, unbounded)),
		Keep:       get(t, "keep", 168*time.Hour, aDuration(0, longest)),
		Catch:      get(t, "catch", false, aBool),
		Events:     get(t, "events", "", aString),
	}
	takesEvents := func(r Route) bool { return r.Name == m.Events && r.Webhook != nil }
	if m.Events != "" && !slices.ContainsFunc(routes, takesEvents) {
		t.failf("events", "must be the name of one of this app's webhook routes")
	}
	return m
}

func anAddressPattern(value any) (string, error) {
	return matching(addressPattern, `an address or a pattern, like "*@example.com"`)(value)
}
