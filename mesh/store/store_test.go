package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"opsmesh/fsm/core"
	"opsmesh/fsm/fsmtest"
)

func open(t *testing.T, path string) *Store {
	s, err := Open(path, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func filled(t *testing.T) (*Store, string) {
	path := filepath.Join(t.TempDir(), "store.db")
	s := open(t, path)
	var writes []core.Write
	for _, key := range []string{"a/1", "a/2", "b/1", "c"} {
		writes = append(writes, core.Write{Bucket: "b", Key: key, Value: []byte("value of " + key)})
	}
	fsmtest.Equal(t, "error", s.Write(writes), nil)
	return s, path
}

func keys(t *testing.T, s *Store, r Range) (found []string) {
	fsmtest.Equal(t, "error", s.Scan("b", r, func(key string, _ []byte) (bool, error) {
		found = append(found, key)
		return true, nil
	}), nil)
	return found
}

func TestRangesAndSizes(t *testing.T) {
	s, _ := filled(t)
	fsmtest.Equal(t, "prefix", keys(t, s, Range{Prefix: "a/"}), []string{"a/1", "a/2"})
	fsmtest.Equal(t, "after", keys(t, s, Range{After: "a/2"}), []string{"b/1", "c"})
	fsmtest.Equal(t, "down from a gap", keys(t, s, Range{After: "b", Descending: true}), []string{"a/2", "a/1"})
	fsmtest.Equal(
		t,
		"down from beyond",
		keys(t, s, Range{After: "d", Descending: true}),
		[]string{"c", "b/1", "a/2", "a/1"},
	)
	fsmtest.Equal(t, "a key's prefix", s.Get("b", "a"), nil)
	fsmtest.Equal(t, "error", s.Write([]core.Write{
		{
			Action: core.DeleteBelow,
			Bucket: "b",
			Key:    "a/2",
		},
		{Action: core.DeletePrefix, Bucket: "b", Key: "b"},
		{Bucket: "b", Key: "c", Value: []byte("new")},
	}), nil)
	fsmtest.Equal(t, "left", keys(t, s, Range{}), []string{"a/2", "c"})
	fsmtest.Equal(t, "size", s.Size("b"), int64(len("value of a/2"+"new")))
}

func TestDamageIsNeitherReadNorCopied(t *testing.T) {
	s, path := filled(t)
	fsmtest.Equal(t, "error", s.Close(), nil)
	content, _ := os.ReadFile(path)
	fsmtest.Equal(
		t,
		"error",
		os.WriteFile(path, bytes.ReplaceAll(content, []byte("of b/1"), []byte("of b/7")), 0o600),
		nil,
	)
	s = open(t, path)
	fsmtest.Equal(t, "value", s.Get("b", "b/1"), nil)
	fsmtest.Refuses(t, context.Cause(s.Trust), `store.db: in b: record "b/1" is damaged`)
	image, _, err := s.Image()
	fsmtest.Equal(t, "error", err, nil)
	_, err = io.ReadAll(image)
	fsmtest.Refuses(t, err, "damaged")
}

func TestADamagedNameOrALostRecordIsFound(t *testing.T) {
	for name, damage := range map[string]func(*bolt.Tx) error{
		"a lost record":    func(tx *bolt.Tx) error { return tx.Bucket([]byte("b")).Delete([]byte("c")) },
		"a lost bucket":    func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte("b")) },
		"no Meta":          func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte(Meta)) },
		"a strange bucket": func(tx *bolt.Tx) error { _, err := tx.CreateBucket([]byte("f")); return err },
		"a key in Meta": func(tx *bolt.Tx) error {
			meta := tx.Bucket([]byte(Meta))
			return errors.Join(meta.Put([]byte("formaT"), meta.Get([]byte(formatKey))), meta.Delete([]byte(formatKey)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, path := filled(t)
			fsmtest.Equal(t, "error", errors.Join(s.db.Update(damage), s.Close()), nil)
			s, err := Open(path, 0)
			if err == nil {
				defer s.Close()
				fsmtest.Refuses(t, s.Verify(), "damaged")
				err = s.Each("b", func(string, []byte) error { return nil })
			}
			fsmtest.Refuses(t, err, "damaged")
		})
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	s, path := filled(t)
	fsmtest.Equal(t, "error", s.Write([]core.Write{SetNumber(formatKey, Format+1)}), nil)
	fsmtest.Equal(t, "error", s.Close(), nil)
	_, err := Open(path, 0)
	fsmtest.Refuses(t, err, "has format 2, and this build reads format 1")
}

func TestStalledWriteEndsTrust(t *testing.T) {
	s, _ := filled(t)
	defer func(limit time.Duration) { stallLimit = limit }(stallLimit)
	stallLimit = time.Millisecond
	blocker, err := s.db.Begin(true)
	fsmtest.Equal(t, "error", err, nil)
	written := make(chan error)
	go func() { written <- s.Write([]core.Write{SetNumber("n", 1)}) }()
	<-s.Trust.Done()
	fsmtest.Refuses(t, context.Cause(s.Trust), "has stalled")
	fsmtest.Equal(t, "errors", []error{blocker.Rollback(), <-written}, []error{nil, nil})
}
