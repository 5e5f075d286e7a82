package link

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"opsmesh/fsm/core"
	"opsmesh/fsm/fsmtest"
)

func TestADamagedJournalIsReplaced(t *testing.T) {
	overwrite := func(path string) error {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = file.WriteAt(bytes.Repeat([]byte{0xa5}, len(content)-8192), 8192)
		return err
	}
	for name, c := range map[string]struct {
		damage    func(path string) error
		whileOpen bool
	}{
		"overwritten":            {damage: overwrite},
		"overwritten while open": {damage: overwrite, whileOpen: true},
		"cut short":              {damage: func(path string) error { return os.Truncate(path, 20000) }},
		"cut to a stub":          {damage: func(path string) error { return os.Truncate(path, 5000) }},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "journal.db")
			write := []core.Write{{Bucket: journalBucket, Key: "1", Value: make([]byte, 30000)}}
			j, err := openJournalFile(path)
			fsmtest.Equal(t, "opening", err, nil)
			fsmtest.Equal(t, "writing", j.Write(write), nil)
			fsmtest.Equal(t, "damaging", c.damage(path), nil)
			if !c.whileOpen {
				fsmtest.Equal(t, "closing", j.Close(), nil)
				j, err = openJournalFile(path)
				fsmtest.Equal(t, "opening again", err, nil)
			}
			defer j.Close()
			fsmtest.Equal(t, "writing again", j.Write(write), nil)
			fsmtest.Equal(t, "what it holds", len(j.Get(journalBucket, "1")), 30000)
			_, err = os.Stat(path + damagedSuffix)
			fsmtest.Equal(t, "the old file", err, nil)
		})
	}
}
