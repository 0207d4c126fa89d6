package main

import (
	"errors"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/gobwas/ws/wsutil"
)

func (b *bench) cluster() error {
	if b.postgres == "" {
		log.Print("cluster: left out, as -postgres names no server")
		return nil
	}
	postgres := setup{database: b.postgres}
	return errors.Join(
		b.compare("Puts of 1 KiB on PostgreSQL", perSecond, b.putRate(postgres, 1<<10), contender{"SQLite", 0.7, b.putRate(setup{}, 1<<10)}),
		b.compare("Puts of 64 KiB on PostgreSQL", perSecond, b.putRate(postgres, 64<<10), contender{"SQLite", 0, b.putRate(setup{}, 64<<10)}),
		b.compare("10 KiB mail on PostgreSQL", perSecond, b.submitRate(postgres, 10<<10, minimal), contender{"SQLite", 0.7, b.submitRate(setup{}, 10<<10, minimal)}),
		b.wakeDelay(),
	)
}

func (b *bench) wakeDelay() error {
	if b.only != "" {
		return nil
	}
	r, err := b.onPostern(setup{database: b.postgres}, func(first *server) (float64, error) {
		second, err := b.startPostern(setup{database: first.database, shared: true})
		if err != nil {
			return 0, err
		}
		defer second.stop()
		if err := claim(first.address, 1); err != nil {
			return 0, err
		}
		watcher, err := mailboxNumber(0).watch(second.address)
		if err != nil {
			return 0, err
		}
		defer watcher.Close()
		return b.timePuts(first.address, func() error {
			_, err := wsutil.ReadServerText(watcher.Conn)
			return err
		})
	})()
	b.limit("From the start of a put to a watcher on another node", r.value, 10, " ms")
	return err
}

// churn shows whether vacuum keeps up with puts and prunes.
func (b *bench) churn() error {
	if b.postgres == "" {
		return errors.New("-postgres must name a server")
	}
	s, err := b.startPostern(setup{database: b.postgres})
	if err != nil {
		return err
	}
	defer s.stop()
	const mailboxes = 1024
	if err := claim(s.address, mailboxes); err != nil {
		return err
	}
	b.table.heads = []string{"Minute", "Puts a second", "Tables and indexes"}
	return b.inTenths(10*time.Minute, func(length time.Duration) ([]string, error) {
		var puts atomic.Int64
		took, err := b.driveFor(length, relayConnections, relayClients(s.address, 1<<10, 0, mailboxes, relayConnections), &puts)
		var size int64
		const sizeOfSchema = `SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
			WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace`
		err = errors.Join(err, runSQL(b.ctx, s.database, sizeOfSchema, &size))
		return []string{figure(float64(puts.Load()) / took.Seconds()), fmt.Sprint(size/1e6, " MB")}, err
	})
}
