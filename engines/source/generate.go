// Package source runs the rulebook sources webhook, generic and range on a node.
package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"math"
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/spec/rulebook"
	"opsmesh/fsm/watch"
)

// batchBytes bounds what is posted at once.
const batchBytes = 64 << 10

// series is a row of events, each after a delay.
type series struct {
	definition []byte
	length     int
	at         func(i int) (delay param.Duration, data json.RawMessage)
}

// progress lets a series go on after a restart. It starts over only when its definition changes.
type progress struct {
	Definition [sha256.Size]byte `cbor:"Definition"`
	Next       int               `cbor:"Next"`
}

// Range sends {"i": 0}, {"i": 1} and so on, once.
func Range(ctx context.Context, config *rulebook.RangeSource, out watch.Outlet) {
	series{definition: core.Encode(config), length: config.Limit, at: func(i int) (param.Duration, json.RawMessage) {
		return config.Delay * param.Duration(min(i, 1)), core.JSON(map[string]int{"i": i})
	}}.play(ctx, out)
}

// Generic sends the events that it is given, once.
func Generic(ctx context.Context, config *rulebook.GenericSource, out watch.Outlet) {
	payload, final, _ := config.Events() // checked at apply
	repeats := cmp.Or(config.RepeatCount, 1)
	perLoop, looped := len(payload)*repeats, math.MaxInt-1
	if config.LoopCount >= 0 {
		looped = perLoop * cmp.Or(config.LoopCount, 1)
	}
	s := series{definition: core.Encode(config), length: looped + min(1, len(final))}
	s.at = func(i int) (delay param.Duration, data json.RawMessage) {
		switch {
		case i == 0:
			delay = config.StartupDelay
		case i%perLoop == 0:
			delay = config.RepeatDelay + config.EventDelay + config.LoopDelay
		case i%repeats == 0:
			delay = config.RepeatDelay + config.EventDelay
		default:
			delay = config.RepeatDelay
		}
		fields := payload[i%perLoop/repeats]
		if i == looped {
			fields = final
		} else if config.CreateIndex != "" {
			fields = param.Merge(fields, param.Vars{config.CreateIndex: core.JSON(i)})
		}
		return delay, core.JSON(param.Merge(fields))
	}
	s.play(ctx, out)
}

func (s series) play(ctx context.Context, out watch.Outlet) {
	done, _ := core.Decode[progress](out.State()) // at first there is none
	if definition := sha256.Sum256(s.definition); done.Definition != definition {
		done = progress{Definition: definition}
	}
	for done.Next < s.length {
		delay, data := s.at(done.Next)
		if !out.Pause(ctx, time.Duration(delay)) {
			return
		}
		notices := []watch.Notice{{Data: data}}
		for size := len(data); size < batchBytes && done.Next+len(notices) < s.length; size += len(data) {
			if delay, data = s.at(done.Next + len(notices)); delay > 0 {
				break
			}
			notices = append(notices, watch.Notice{Data: data})
		}
		next := progress{Definition: done.Definition, Next: done.Next + len(notices)}
		err := out.Post(core.Encode(next), notices...)
		if out.Health(err); err == nil {
			done = next
		} else if !out.Pause(ctx, time.Second) {
			return
		}
	}
}
