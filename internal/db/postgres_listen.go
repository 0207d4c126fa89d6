package db

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// A transaction's notifications arrive together and in order.
	notify = `SELECT count(pg_notify($1, chunk)) FROM unnest($2::text[]) AS chunk`

	// PostgreSQL takes payloads of under 8,000 bytes.
	chunkSize = 7900

	// quietLimit is how long silence is trusted before the connection is tried.
	quietLimit = 2 * time.Second
)

// encodeNotices returns chunks of text, each led by the number that follow it.
// That also keeps them distinct, as PostgreSQL would drop a repeated one.
func encodeNotices(notices []notice) (chunks []string) {
	var data []byte
	for _, n := range notices {
		data = append(binary.AppendUvarint(data, uint64(len(n.topic))), n.topic...)
		data = append(binary.AppendUvarint(data, uint64(len(n.payload))), n.payload...)
	}
	for text := base64.RawStdEncoding.EncodeToString(data); text != ""; {
		size := min(len(text), chunkSize)
		chunks = append(chunks, strconv.Itoa((len(text)-1)/chunkSize)+" "+text[:size])
		text = text[size:]
	}
	return chunks
}

func decodeNotices(text string) (notices []notice, ok bool) {
	data, err := base64.RawStdEncoding.DecodeString(text)
	ok = err == nil
	field := func() (value []byte) {
		size, n := binary.Uvarint(data)
		if ok = ok && n > 0 && size <= uint64(len(data)-n); ok {
			value, data = data[n:n+int(size)], data[n+int(size):]
		}
		return value
	}
	for ok && len(data) > 0 {
		notices = append(notices, notice{topic: string(field()), payload: field()})
	}
	return notices, ok
}

func (p *postgres) publish(ctx context.Context, n notice) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	_, err := p.readers.Exec(ctx, notify, p.channel, encodeNotices([]notice{n}))
	return pgError(err)
}

// startListening returns once notices flow, and keeps them flowing.
func (p *postgres) startListening(ctx context.Context) error {
	conn, err := p.listen(ctx)
	if err != nil {
		return err
	}
	if err := p.tryNotifying(ctx, conn); err != nil {
		return errors.Join(err, conn.Close(ctx))
	}
	ctx, p.stopListening = context.WithCancel(context.WithoutCancel(ctx))
	p.listening.Go(func() {
		for conn != nil {
			err := p.receive(ctx, conn)
			_ = conn.Close(ctx) // broken already, or no longer wanted
			conn = p.reconnect(ctx, err)
		}
	})
	return nil
}

// tryNotifying finds out a pooler that accepts LISTEN and passes nothing on.
func (p *postgres) tryNotifying(ctx context.Context, listener *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var backend uint32
	err := listener.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&backend)
	if err != nil || backend == listener.PgConn().PID() { // a pooler makes up its own
		return err
	}
	if _, err := p.readers.Exec(ctx, "NOTIFY "+p.channel+", '0 '"); err != nil { // one chunk, with no notices
		return err
	}
	_, err = listener.WaitForNotification(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("notifications do not arrive; connect directly, or through a pooler with pool_mode = session")
	}
	return err
}

// reconnect replaces a lost connection. It returns nil if ctx ends first.
func (p *postgres) reconnect(ctx context.Context, cause error) *pgx.Conn {
	if ctx.Err() != nil {
		return nil
	}
	p.log.Warn("lost the connection to PostgreSQL", "error", cause)
	if pgconn.Timeout(cause) {
		p.breaker.trip(cause)
	}
	p.readers.Reset()
	p.writers.Reset()
	pauses := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: time.Second}
	conn, err := backoff.Retry(ctx, func() (*pgx.Conn, error) { return p.listen(ctx) },
		backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) { p.breaker.trip(err) }))
	if err != nil {
		return nil
	}
	p.breaker.reset()
	p.log.Info("connected to PostgreSQL again")
	p.hub.reportGap()
	return conn
}

func (p *postgres) listen(ctx context.Context) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, p.direct)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, "LISTEN "+p.channel); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return conn, nil
}

// receive hands on notices until the connection fails.
func (p *postgres) receive(ctx context.Context, conn *pgx.Conn) error {
	var text strings.Builder
	for {
		chunk, err := nextChunk(ctx, conn)
		if err != nil {
			return err
		}
		following, part, _ := strings.Cut(chunk, " ")
		if text.WriteString(part); following != "0" {
			continue
		}
		if notices, ok := decodeNotices(text.String()); ok {
			p.hub.deliver(notices...)
		} else {
			p.hub.reportGap()
		}
		text.Reset()
	}
}

func nextChunk(ctx context.Context, conn *pgx.Conn) (string, error) {
	for {
		waiting, cancel := context.WithTimeout(ctx, quietLimit)
		notification, err := conn.WaitForNotification(waiting)
		cancel()
		if notification != nil {
			return notification.Payload, nil
		}
		if errors.Is(err, context.DeadlineExceeded) {
			pinging, cancel := context.WithTimeout(ctx, connectTimeout)
			err = conn.Ping(pinging)
			cancel()
		}
		if err != nil {
			return "", err
		}
	}
}
