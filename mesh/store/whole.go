package store

import (
	bolt "go.etcd.io/bbolt"

	"opsmesh/fsm/core"
)

// FileSize is how much of the file has ever been used.
func (s *Store) FileSize() (size int64) {
	_ = s.db.View(func(tx *bolt.Tx) error { // fails only once closed
		size = tx.Size()
		return nil
	})
	return size
}

// EachOf visits every record of the wanted buckets as they are at one moment, while writes go on.
func (s *Store) EachOf(wanted func(core.Bucket) bool, visit func(bucket core.Bucket, key string, value []byte)) error {
	return s.transact(s.db.View, func(tx *bolt.Tx) error {
		return tx.ForEach(func(name []byte, _ *bolt.Bucket) error {
			bucket := core.Bucket(name)
			if !wanted(bucket) {
				return nil
			}
			return eachVerified(tx, bucket, func(key string, value []byte) error {
				visit(bucket, key, value)
				return nil
			})
		})
	})
}
