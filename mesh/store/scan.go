package store

import (
	"bytes"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"opsmesh/fsm/core"
)

// Range selects keys of a bucket.
type Range struct {
	Prefix string
	// After is the key just outside the start of the range; empty for the very start.
	After string
	// Descending goes from the last key to the first. It cannot be combined with Prefix.
	Descending bool
}

// Scan visits records until visit says to stop. A value is valid only during the call.
func (s *Store) Scan(bucket core.Bucket, r Range, visit func(key string, value []byte) (more bool, err error)) error {
	return s.transact(s.db.View, func(tx *bolt.Tx) error { return scan(tx, bucket, r, visit) })
}

// Each visits every record of a bucket. It is a core.Source.
func (s *Store) Each(bucket core.Bucket, visit func(key string, value []byte) error) error {
	return s.transact(s.db.View, func(tx *bolt.Tx) error { return eachVerified(tx, bucket, visit) })
}

func scan(tx *bolt.Tx, bucket core.Bucket, r Range, visit func(key string, value []byte) (more bool, err error)) error {
	b := tx.Bucket([]byte(bucket))
	if b == nil {
		return nil
	}
	cursor := b.Cursor()
	key, value := cursor.Seek([]byte(max(r.Prefix, r.After)))
	step := cursor.Next
	switch {
	case r.Descending && (r.After == "" || key == nil):
		step = cursor.Prev
		key, value = cursor.Last()
	case r.Descending:
		step = cursor.Prev
		key, value = step()
	case string(key) == r.After:
		key, value = step()
	}
	for prefix := []byte(r.Prefix); key != nil && bytes.HasPrefix(key, prefix); key, value = step() {
		value, err := verified(key, value)
		if err != nil {
			return fmt.Errorf("in %s: %w", bucket, err)
		}
		if more, err := visit(string(key), value); !more || err != nil {
			return err
		}
	}
	return nil
}
