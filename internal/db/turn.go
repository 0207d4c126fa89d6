package db

// A turn is a mutex whose holder may sleep: under testing/synctest, waiting for
// a [sync.Mutex] would stop the clock.
type turn chan struct{}

func newTurn() turn  { return make(turn, 1) }
func (t turn) take() { t <- struct{}{} }
func (t turn) give() { <-t }
