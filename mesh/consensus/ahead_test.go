package consensus

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"opsmesh/fsm/fsmtest"
)

func TestOnlyAFreshConsentToTheSameAppendStandsInForRafts(t *testing.T) {
	appending := func(term, previous uint64, entries int) *raft.AppendEntriesRequest {
		return &raft.AppendEntriesRequest{Term: term, PrevLogEntry: previous, Entries: make([]*raft.Log, entries)}
	}
	for name, change := range map[string]func(*earlyAppend){
		"the same":      func(*earlyAppend) {},
		"another term":  func(e *earlyAppend) { e.request = appending(1, 7, 1) },
		"another entry": func(e *earlyAppend) { e.request = appending(2, 6, 1) },
		"only a commit": func(e *earlyAppend) { e.request = appending(2, 7, 0) },
		"refused":       func(e *earlyAppend) { e.response.Success = false },
		"lost":          func(e *earlyAppend) { e.err = errors.New("lost") },
		"unanswered":    func(e *earlyAppend) { e.answered = nil },
		"old":           func(e *earlyAppend) { e.sent = e.sent.Add(-2 * aheadAge) },
	} {
		synctest.Test(t, func(t *testing.T) {
			early := &earlyAppend{request: appending(2, 7, 1), sent: time.Now(), answered: make(chan struct{})}
			early.response.Success = true
			close(early.answered)
			change(early)
			var response raft.AppendEntriesResponse
			fsmtest.Equal(t, name+", for two entries", early.answers(appending(2, 7, 2), &response), false)
			fsmtest.Equal(t, name, early.answers(appending(2, 7, 1), &response), name == "the same")
			fsmtest.Equal(t, name+": success", response.Success, name == "the same")
		})
	}
}
