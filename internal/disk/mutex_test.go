package disk_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-relay/postern/internal/disk"
	"github.com/postern-relay/postern/internal/disk/disktest"
)

func TestMutexExcludesGoroutinesAndProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := disktest.New()
		held := disk.NewMutex(fsys, "/lock")
		for _, other := range []*disk.Mutex{held, disk.NewMutex(fsys, "/lock")} {
			unlock, err := held.Lock(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if _, err := other.Lock(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("a second Lock: %v", err)
			}
			unlock()
			if unlock, err = other.Lock(ctx); err != nil {
				t.Fatalf("a free mutex, after the context's end: %v", err)
			}
			unlock()
		}
	})
}
