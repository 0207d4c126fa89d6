package disk

import "context"

// A Mutex excludes both other goroutines and other processes. Goroutines take
// their turns at once and in order; only processes have to poll.
type Mutex struct {
	fsys FS
	name string
	turn chan struct{}
}

// NewMutex returns the mutex whose lock file is name.
func NewMutex(fsys FS, name string) *Mutex { return &Mutex{fsys, name, make(chan struct{}, 1)} }

// Lock waits for the mutex. A free one is taken even if ctx has ended.
func (m *Mutex) Lock(ctx context.Context) (unlock func(), err error) {
	select {
	case m.turn <- struct{}{}:
	default:
		select {
		case m.turn <- struct{}{}:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	file, err := Lock(ctx, m.fsys, m.name, Exclusive)
	if err != nil {
		<-m.turn
		return nil, err
	}
	return func() {
		_ = file.Close() // the lock goes with the descriptor, whatever Close says
		<-m.turn
	}, nil
}
