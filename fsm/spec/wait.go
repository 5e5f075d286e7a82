package spec

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"opsmesh/fsm/budget"
	"opsmesh/fsm/core"
	"opsmesh/fsm/spec/check"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/spec/yamldoc"
)

// Wait is a pause: for a duration, or until a time of day.
type Wait struct {
	For      param.Duration `json:"for,omitempty"`
	Until    string         `json:"until,omitempty"`
	Timezone string         `json:"timezone,omitempty"`
}

type waitFields Wait

// Reshape reads the short forms, 10m and 02:30.
func (Wait) Reshape(node *yaml.Node) *yaml.Node {
	if strings.Contains(node.Value, ":") {
		return yamldoc.ShorthandFor("until", node)
	}
	return yamldoc.ShorthandFor("for", node)
}

// MarshalJSON writes a duration in its short form.
func (w Wait) MarshalJSON() ([]byte, error) {
	if w.Until == "" {
		return core.JSON(w.For), nil
	}
	return core.JSON(waitFields(w)), nil
}

// UnmarshalCBOR also reads the bare duration of data folder format 2.
func (w *Wait) UnmarshalCBOR(data []byte) error {
	if duration, err := core.Decode[param.Duration](data); err == nil {
		*w = Wait{For: duration}
		return nil
	}
	fields, err := core.Decode[waitFields](data)
	*w = Wait(fields)
	return err
}

// Schedule gives the time of day as a schedule, whose next occurrence ends the wait.
func (w *Wait) Schedule() (*Schedule, error) {
	at, err := time.Parse(time.TimeOnly, w.Until)
	if err != nil {
		at, err = time.Parse("15:04", w.Until)
	}
	if err != nil {
		return nil, fmt.Errorf("%q is not a time of day such as 02:30", w.Until)
	}
	return &Schedule{Cron: at.Format("5 4 15 * * *"), Timezone: w.Timezone}, nil
}

func checkWait(s *Step, p *check.Problems) {
	switch w := s.Wait; {
	case (w.Until != "" && w.For != 0) || (w.Until == "" && w.Timezone != ""):
		p.Add(errors.New("wait takes a duration, or else until and a timezone"), "wait")
	case w.Until != "":
		schedule, err := w.Schedule()
		if err == nil {
			err = schedule.Recurrence().Check(budget.New(context.Background()))
		}
		p.Add(err, "wait")
	}
}
