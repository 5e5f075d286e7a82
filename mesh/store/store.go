// Package store keeps sorted buckets in one bbolt file, and writes them in synced transactions.
package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"time"

	bolt "go.etcd.io/bbolt"

	"opsmesh/fsm/core"
)

// Format is the version of a store file's layout.
const Format = 1

// Meta is the bucket for a file's own records.
const Meta core.Bucket = "meta"

const (
	formatKey  = "format"
	sizePrefix = "size/"

	// LargeMap reserves address space, so that a long reader does not stall the writer when a big file grows.
	LargeMap = min(64<<30, math.MaxInt/4)
)

// Options are the bbolt settings under which a commit costs the same in a large file as in a small one.
func Options(mmapSize int) *bolt.Options {
	return &bolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bolt.FreelistMapType, InitialMmapSize: mmapSize}
}

// Store is an open file.
type Store struct {
	db   *bolt.DB
	path string
	// Trust ends, with the reason as its cause, once the file is found damaged or stalls.
	Trust    context.Context
	distrust context.CancelCauseFunc
}

// Open opens or creates a file.
func Open(path string, mmapSize int) (*Store, error) {
	var db *bolt.DB
	options := Options(mmapSize)
	// Without a stored list of free pages, opening a file reads every page. A large one is written seldom enough to keep it.
	options.NoFreelistSync = mmapSize < LargeMap
	err := Guard(func() (err error) {
		db, err = bolt.Open(path, 0o600, options)
		return err
	})
	if err != nil {
		return nil, Unopened(path, err)
	}
	s := &Store{db: db, path: path}
	s.Trust, s.distrust = context.WithCancelCause(context.Background())
	switch format := s.Number(formatKey); {
	case s.Trust.Err() != nil:
		err = context.Cause(s.Trust)
	case format == 0:
		err = s.Write([]core.Write{SetNumber(formatKey, Format)})
	case format != Format:
		err = fmt.Errorf("%s has format %d, and this build reads format %d", path, format, Format)
	}
	if err != nil {
		_ = db.Close()
		return nil, err
	}
	return s, nil
}

// Close waits for readers, and closes the file.
func (s *Store) Close() error { return s.db.Close() }

// SetNumber is the write of a number in Meta.
func SetNumber(key string, value uint64) core.Write {
	return core.Write{Bucket: Meta, Key: key, Value: []byte(core.NumberKey(value))}
}

func number(value []byte) uint64 {
	if len(value) != 8 {
		return 0
	}
	return binary.BigEndian.Uint64(value)
}

// Number reads a number from Meta, or zero.
func (s *Store) Number(key string) uint64 { return number(s.Get(Meta, key)) }

// Size is the bytes of a bucket's values.
func (s *Store) Size(bucket core.Bucket) int64 { return int64(s.Number(sizePrefix + string(bucket))) }

// Get returns a copy of a value, or nil. A damaged one also ends Trust.
func (s *Store) Get(bucket core.Bucket, key string) (value []byte) {
	_ = s.Scan(bucket, Range{Prefix: key}, func(found string, stored []byte) (bool, error) {
		if found == key {
			value = bytes.Clone(stored)
		}
		return false, nil
	})
	return value
}

// Write makes all the changes in order, and syncs them.
func (s *Store) Write(writes []core.Write) error {
	defer Watchdog(s.path, s.distrust)()
	return s.transact(s.db.Update, func(tx *bolt.Tx) error {
		growth := map[core.Bucket]int{}
		for _, write := range writes {
			bucket, err := tx.CreateBucketIfNotExists([]byte(write.Bucket))
			if err != nil {
				return err
			}
			bucket.FillPercent = 0.95 // keys mostly rise
			grown, err := change(bucket, write)
			if err != nil {
				return fmt.Errorf("writing %s: %w", write.Bucket, err)
			}
			growth[write.Bucket] += grown
		}
		meta := tx.Bucket([]byte(Meta))
		for bucket, grown := range growth {
			key := []byte(sizePrefix + bucket)
			size, _ := verified(key, meta.Get(key)) // none yet, or only a wrong estimate
			if err := meta.Put(key, summed(key, []byte(core.NumberKey(number(size)+uint64(grown))))); err != nil {
				return err
			}
		}
		return nil
	})
}

func change(bucket *bolt.Bucket, write core.Write) (grown int, err error) {
	key := []byte(write.Key)
	var doomed [][]byte
	switch cursor := bucket.Cursor(); write.Action {
	case core.Put:
		return len(write.Value) - valueSize(bucket.Get(key)), bucket.Put(key, summed(key, write.Value))
	case core.Delete:
		doomed = append(doomed, key)
	case core.DeletePrefix:
		for k, _ := cursor.Seek(key); k != nil && bytes.HasPrefix(k, key); k, _ = cursor.Next() {
			doomed = append(doomed, k)
		}
	case core.DeleteBelow:
		for k, _ := cursor.First(); k != nil && bytes.Compare(k, key) < 0; k, _ = cursor.Next() {
			doomed = append(doomed, k)
		}
	}
	for _, k := range doomed {
		grown -= valueSize(bucket.Get(k))
		if err := bucket.Delete(k); err != nil {
			return 0, err
		}
	}
	return grown, nil
}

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
	return s.transact(s.db.View, func(tx *bolt.Tx) error {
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
	})
}

// Each visits every record of a bucket. It is a core.Source.
func (s *Store) Each(bucket core.Bucket, visit func(key string, value []byte) error) error {
	return s.Scan(bucket, Range{}, func(key string, value []byte) (bool, error) { return true, visit(key, value) })
}

// Image streams a consistent copy of the file while writes go on.
func (s *Store) Image() (image io.ReadCloser, size int64, err error) {
	tx, err := s.db.Begin(false)
	if err != nil {
		return nil, 0, err
	}
	reader, writer := io.Pipe()
	size = tx.Size()
	go func() {
		// A damaged copy would spread the damage, or make a backup that cannot be restored.
		err := s.transact(func(check func(*bolt.Tx) error) error { return check(tx) }, verifyAll)
		if err == nil {
			_, err = tx.WriteTo(writer)
		}
		_ = tx.Rollback()
		writer.CloseWithError(err)
	}()
	return reader, size, nil
}

// Buckets lists the buckets by name.
func (s *Store) Buckets() (names []core.Bucket) {
	_ = s.transact(s.db.View, func(tx *bolt.Tx) error { // damage shows in Trust
		return tx.ForEach(func(name []byte, _ *bolt.Bucket) error {
			names = append(names, core.Bucket(name))
			return nil
		})
	})
	return names
}
