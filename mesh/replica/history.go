package replica

import (
	"context"

	"opsmesh/fsm/core"
	"opsmesh/mesh/store"
)

// Archived reads one record of history. To find a record that may be live, look at the live state first:
// it can move from there to history, but never back.
func Archived[R any](r *Replica, history core.History[R], key string) (record R, found bool, err error) {
	if err := r.Flush(); err != nil {
		return record, false, err
	}
	return Stored(r, history, key)
}

// Stored is Archived for a caller that has already flushed.
func Stored[R any](r *Replica, history core.History[R], key string) (record R, found bool, err error) {
	value := r.Stored().Get(core.Bucket(history), key)
	if value == nil {
		return record, false, context.Cause(r.Stored().Trust)
	}
	record, err = decode(history, key, value)
	return record, err == nil, err
}

// Scan visits records of history until visit returns false. It sees what has been flushed, and visit must not
// read the store itself.
func Scan[R any](r *Replica, history core.History[R], keys store.Range, visit func(key string, record R) bool) error {
	return r.Stored().Scan(core.Bucket(history), keys, func(key string, value []byte) (bool, error) {
		record, err := decode(history, key, value)
		return err == nil && visit(key, record), err
	})
}

func decode[R any](history core.History[R], key string, value []byte) (R, error) {
	record, err := core.Decode[R](value)
	if err != nil {
		err = core.Refuse(core.Unavailable, "record %q of %s is damaged: %v", key, history, err)
	}
	return record, err
}
