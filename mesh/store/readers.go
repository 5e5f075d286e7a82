package store

import "sync"

// readers counts the copies that are being streamed. bbolt would wait for them itself, but on a mutex, which keeps
// the virtual time of a simulation from reaching their end.
type readers struct {
	changed *sync.Cond
	count   int
}

func newReaders() *readers { return &readers{changed: sync.NewCond(new(sync.Mutex))} }

func (r *readers) add(change int) {
	r.changed.L.Lock()
	defer r.changed.L.Unlock()
	r.count += change
	r.changed.Broadcast()
}

func (r *readers) wait() {
	r.changed.L.Lock()
	defer r.changed.L.Unlock()
	for r.count > 0 {
		r.changed.Wait()
	}
}
