package queue_test

import (
	"context"
	"testing"

	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/queue"
	"github.com/postern-relay/postern/internal/store/storetest"
	"github.com/postern-relay/postern/internal/testenv"
)

// BenchmarkThroughTheQueue is the store's work for a message that goes by SMTP.
func BenchmarkThroughTheQueue(b *testing.B) {
	r := newRig(b, storetest.Open(b))
	out := r.route("out", mail.SMTP, newPeer(func(ctx context.Context, job *queue.Job) []queue.Result {
		if _, _, err := job.Load(ctx); err != nil {
			b.Error(err)
		}
		if err := job.Mark(ctx, []queue.Result{unknown()}); err != nil {
			b.Error(err)
		}
		return []queue.Result{delivered()}
	}))
	r.start(out)
	b.ReportAllocs()
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			r.accept(out, ann)
		}
	})
	testenv.Eventually(b, "an empty queue", func() bool { return r.routes()[0].Depth == 0 })
}
