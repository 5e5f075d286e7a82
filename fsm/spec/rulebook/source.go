package rulebook

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"opsmesh/fsm/spec/check"
	"opsmesh/fsm/spec/param"
)

// maxGenerated bounds the events of one generic or range source.
const maxGenerated = 100_000

// EventSource is exactly one origin of a rulebook's events. All but the bus run on the nodes of the rulebook's target.
type EventSource struct {
	Name     string          `json:"name,omitempty"`
	Bus      *BusSource      `json:"opsmesh.bus,omitempty"`
	Metadata *MetadataSource `json:"opsmesh.metadata,omitempty"`
	Webhook  *WebhookSource  `json:"webhook,omitempty"`
	Generic  *GenericSource  `json:"generic,omitempty"`
	Range    *RangeSource    `json:"range,omitempty"`
}

// BusSource reads the bus.
type BusSource struct {
	Tag string `json:"tag"`
	// From lists globs for the nodes and publishers that count, such as node:web-* or publisher:ci.
	From []string `json:"from,omitempty"`
}

// WebhookSource takes events over HTTP.
type WebhookSource struct {
	Host string `json:"host,omitempty"`
	Port int    `json:"port"`
	// Token is replaced by its hash as soon as it is read.
	Token     string `json:"token"`
	TokenHash []byte `json:"-" cbor:"hash"`
	CertFile  string `json:"certfile,omitempty"`
	KeyFile   string `json:"keyfile,omitempty"`
}

// GenericSource sends the events that it lists.
type GenericSource struct {
	Payload      json.RawMessage `json:"payload"`
	FinalPayload json.RawMessage `json:"final_payload,omitempty"`
	CreateIndex  string          `json:"create_index,omitempty"`
	LoopCount    int             `json:"loop_count,omitempty"`
	RepeatCount  int             `json:"repeat_count,omitempty"`
	StartupDelay param.Duration  `json:"startup_delay,omitempty"`
	EventDelay   param.Duration  `json:"event_delay,omitempty"`
	RepeatDelay  param.Duration  `json:"repeat_delay,omitempty"`
	LoopDelay    param.Duration  `json:"loop_delay,omitempty"`
	// ShutdownAfter keeps ansible-rulebook running for its timers. A rulebook here outlasts its sources anyway.
	ShutdownAfter param.Duration `json:"shutdown_after,omitempty"`
}

// RangeSource counts from zero.
type RangeSource struct {
	Limit int            `json:"limit"`
	Delay param.Duration `json:"delay,omitempty"`
}

// Types names the source's plugins. A valid source has exactly one.
func (s EventSource) Types() []string {
	return check.Present(map[string]bool{
		"opsmesh.bus": s.Bus != nil, "opsmesh.metadata": s.Metadata != nil,
		"webhook": s.Webhook != nil, "generic": s.Generic != nil, "range": s.Range != nil,
	})
}

func (s EventSource) check() error {
	switch {
	case len(s.Types()) != 1:
		return errors.New("a source is exactly one of opsmesh.bus, opsmesh.metadata, webhook, generic and range")
	case s.Bus != nil:
		return s.Bus.check()
	case s.Metadata != nil:
		return s.Metadata.check()
	case s.Webhook != nil:
		return s.Webhook.check()
	case s.Generic != nil:
		return s.Generic.check()
	case s.Range.Limit < 1 || s.Range.Limit > maxGenerated:
		return fmt.Errorf("range needs a limit from 1 to %d", maxGenerated)
	}
	return nil
}

func (b *BusSource) check() error {
	if b.Tag == "" {
		return errors.New("opsmesh.bus needs a tag, which may be a glob")
	}
	failures := []error{check.Glob(b.Tag)}
	for _, sender := range b.From {
		if kind, _, qualified := strings.Cut(sender, ":"); qualified && kind != "node" && kind != "publisher" {
			failures = append(failures, fmt.Errorf("from: write %q as node:NAME or publisher:NAME; operators and admins always count", sender))
		}
		failures = append(failures, check.Glob(sender))
	}
	return errors.Join(failures...)
}

const hiddenToken = "***"

// check also takes the token out, so that no reader of the rulebook and no node is given it.
func (w *WebhookSource) check() error {
	token := w.Token
	hash := sha256.Sum256([]byte(token))
	w.Token, w.TokenHash = hiddenToken, hash[:]
	switch {
	case token == "" || token == hiddenToken:
		return errors.New("a webhook source needs a token, which callers send as Authorization: Bearer TOKEN")
	case w.Port < 1 || w.Port > 65535:
		return errors.New("a webhook source needs a port from 1 to 65535")
	case w.KeyFile != "" && w.CertFile == "":
		return errors.New("keyfile needs a certfile")
	}
	return nil
}

// Events lists the payload, and the final one if there is any.
func (g *GenericSource) Events() (payload []param.Vars, final param.Vars, err error) {
	list := g.Payload
	if len(list) > 0 && list[0] == '{' {
		list = fmt.Appendf(nil, "[%s]", list)
	}
	if json.Unmarshal(list, &payload) != nil || len(payload) == 0 {
		return nil, nil, errors.New("generic needs a payload: one map, or a list of maps")
	}
	if g.FinalPayload != nil && json.Unmarshal(g.FinalPayload, &final) != nil {
		return nil, nil, errors.New("final_payload is not a map")
	}
	return payload, final, nil
}

func (g *GenericSource) check() error {
	payload, _, err := g.Events()
	loops, repeats := cmp.Or(g.LoopCount, 1), cmp.Or(g.RepeatCount, 1)
	switch {
	case err != nil:
		return err
	case loops == -1 && max(g.LoopDelay, g.EventDelay, g.RepeatDelay) == 0:
		return errors.New("an endless loop_count needs a loop_delay")
	case loops < -1 || repeats < 1:
		return errors.New("loop_count and repeat_count are positive; loop_count may also be -1, for ever")
	case float64(max(loops, 1))*float64(repeats)*float64(len(payload)) > maxGenerated:
		return fmt.Errorf("generic would send more than %d events", maxGenerated)
	}
	return nil
}
