package rulebook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"opsmesh/fsm/core"
	"opsmesh/fsm/event"
	"opsmesh/fsm/secret"
	"opsmesh/fsm/spec/check"
	"opsmesh/fsm/spec/param"
)

// The forms of a generic source's timestamp. The default is local.
const (
	TimeLocal = "local"
	TimeISO   = "iso8601"
	TimeEpoch = "epoch"
)

// GenericSource sends the events that it lists.
type GenericSource struct {
	Payload json.RawMessage `json:"payload,omitempty"`
	// PayloadFile is a YAML file on the node or in the project, which takes the place of Payload.
	PayloadFile  string          `json:"payload_file,omitempty"`
	FinalPayload json.RawMessage `json:"final_payload,omitempty"`
	CreateIndex  string          `json:"create_index,omitempty"`
	LoopCount    int             `json:"loop_count,omitempty"`
	RepeatCount  int             `json:"repeat_count,omitempty"`
	StartupDelay param.Duration  `json:"startup_delay,omitempty"`
	EventDelay   param.Duration  `json:"event_delay,omitempty"`
	RepeatDelay  param.Duration  `json:"repeat_delay,omitempty"`
	LoopDelay    param.Duration  `json:"loop_delay,omitempty"`
	Randomize    bool            `json:"randomize,omitempty"`
	Timestamp    bool            `json:"timestamp,omitempty"`
	TimeFormat   string          `json:"time_format,omitempty"`
	BlobSize     int             `json:"blob_size,omitempty"`
	CheckEnvVars param.Vars      `json:"check_env_vars,omitempty"`
	// Display prints each event in ansible-rulebook. Here they are on the bus anyway.
	Display bool `json:"display,omitempty"`
	// These keep ansible-rulebook running for its timers. A rulebook here outlasts its sources anyway.
	ShutdownAfter param.Duration `json:"shutdown_after,omitempty"`
	ShutdownDelay param.Duration `json:"shutdown_delay,omitempty"`
}

// Events lists a payload's events, less the empty ones, and the final one if there is any.
func (g *GenericSource) Events(payload json.RawMessage) (events []param.Vars, final param.Vars, err error) {
	// Rulesets that only others talk to are written with a source that waits and has nothing to send.
	if (payload == nil || string(payload) == "null") && g.StartupDelay > 0 {
		payload = json.RawMessage("[]")
	} else if len(payload) > 0 && payload[0] == '{' {
		payload = fmt.Appendf(nil, "[%s]", payload)
	}
	var listed []param.Vars
	if json.Unmarshal(payload, &listed) != nil || listed == nil {
		return nil, nil, errors.New("generic needs a payload: one map, or a list of maps")
	}
	for _, fields := range listed {
		if len(fields) > 0 {
			events = append(events, fields)
		}
	}
	if g.FinalPayload != nil && json.Unmarshal(g.FinalPayload, &final) != nil {
		return nil, nil, errors.New("final_payload is not a map")
	}
	if float64(max(g.LoopCount, 1))*float64(max(g.RepeatCount, 1))*float64(len(events)) > maxGenerated {
		return nil, nil, fmt.Errorf("generic would send more than %d events", maxGenerated)
	}
	return events, final, nil
}

func (g *GenericSource) check() error {
	payload := g.Payload
	if g.PayloadFile != "" || string(payload) == string(core.JSON(secret.Mask)) {
		payload = json.RawMessage("[]") // the node checks the real one
	}
	_, _, err := g.Events(payload)
	switch {
	case g.LoopCount == -1 && max(g.LoopDelay, g.EventDelay, g.RepeatDelay) == 0:
		return errors.New("an endless loop_count needs a loop_delay")
	case g.LoopCount < -1 || g.RepeatCount < 0:
		return errors.New("loop_count and repeat_count are positive; loop_count may also be -1, for ever")
	case g.BlobSize < 0 || g.BlobSize >= event.MaxData:
		return errors.New("blob_size must be less than 1 MiB, which is the most that an event holds")
	}
	return cmp.Or(err, check.OneOf("time_format", g.TimeFormat, TimeLocal, TimeISO, TimeEpoch))
}
