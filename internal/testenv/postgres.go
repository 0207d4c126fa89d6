package testenv

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Postgres returns the URL of an empty database that lasts as long as the
// test. It is a schema of its own on the server at POSTERN_TEST_POSTGRES.
func Postgres(t testing.TB) string {
	t.Helper()
	server := os.Getenv("POSTERN_TEST_POSTGRES")
	if server == "" {
		Missing(t, "a PostgreSQL server's URL in POSTERN_TEST_POSTGRES")
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatalf("POSTERN_TEST_POSTGRES: %v", err)
	}
	run := func(statement string) {
		ctx := context.WithoutCancel(t.Context()) // clean-up runs after the test's context ends
		conn, err := pgx.Connect(ctx, server)
		if err == nil {
			_, err = conn.Exec(ctx, statement)
			_ = conn.Close(ctx)
		}
		if err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
	schema := "test_" + strings.ToLower(rand.Text())
	run("CREATE SCHEMA " + schema)
	t.Cleanup(func() { run("DROP SCHEMA " + schema + " CASCADE") })

	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	return address.String()
}
