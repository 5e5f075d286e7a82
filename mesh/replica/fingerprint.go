package replica

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"opsmesh/fsm"
	"opsmesh/fsm/core"
	"opsmesh/fsm/event"
	"opsmesh/mesh/store"
)

const fingerprintKey = "fingerprint"

// Fingerprint sums up every answer and every event up to a log entry.
type Fingerprint struct {
	Index uint64
	Seq   uint64 // of the last event
	Sum   uint32
}

type fingerprints struct {
	latest Fingerprint
	recent [1024]Fingerprint
}

func (f *fingerprints) add(index, seq uint64, outcomes []fsm.Outcome, segments []event.Segment) {
	sum := f.latest.Sum
	for _, outcome := range outcomes {
		sum = store.Checksum(sum, outcome.Value)
	}
	for _, segment := range segments {
		sum = store.Checksum(sum, binary.BigEndian.AppendUint64(nil, segment.Last), segment.Block)
	}
	f.latest = Fingerprint{Index: index, Seq: seq, Sum: sum}
	f.recent[index%uint64(len(f.recent))] = f.latest
}

// Fingerprint returns that of the last entry applied.
func (r *Replica) Fingerprint() Fingerprint {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.history.latest
}

// Contradicts reports whether this replica had numbered other events at the same entry. It leaves the sums aside,
// which a newer build changes by adding a field to an event.
func (r *Replica) Contradicts(other Fingerprint) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	own := r.history.recent[other.Index%uint64(len(r.history.recent))]
	return own.Index == other.Index && own.Seq != other.Seq
}

// ownLayout is the buckets whose records are cut wherever a server's flushes fell. The fingerprint covers them.
var ownLayout = []core.Bucket{core.Events, "live/window"}

// Digest hashes all live records and history, which takes as long as reading them, and says at which entry.
func (r *Replica) Digest() (at Fingerprint, state string, err error) {
	if err := r.Flush(); err != nil {
		return at, "", err
	}
	hash, numbers := sha256.New(), map[string]uint64{}
	wanted := func(bucket core.Bucket) bool { return !slices.Contains(ownLayout, bucket) }
	err = r.Stored().EachOf(wanted, func(bucket core.Bucket, key string, value []byte) {
		if bucket != store.Meta {
			hash.Write(core.Encode(core.Write{Bucket: bucket, Key: key, Value: value}))
		} else if key == appliedKey || key == fingerprintKey {
			numbers[key] = binary.BigEndian.Uint64(value)
		}
	})
	at = Fingerprint{Index: numbers[appliedKey], Sum: uint32(numbers[fingerprintKey])}
	return at, hex.EncodeToString(hash.Sum(nil)), err
}
