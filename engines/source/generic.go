package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/spec/rulebook"
	"opsmesh/fsm/spec/yamldoc"
	"opsmesh/fsm/watch"
)

const maxPayloadFile = 16 << 20

// generic sends the events that it is given.
func (s Source) generic(ctx context.Context, out watch.Outlet) error {
	config := s.Config.Generic
	written, err := s.payload()
	if err = cmp.Or(checkEnvironment(config.CheckEnvVars), err); err != nil {
		return err
	}
	payload, final, err := config.Events(written)
	if err != nil {
		return err
	}
	repeats := cmp.Or(config.RepeatCount, 1)
	perLoop, looped := len(payload)*repeats, math.MaxInt-1
	if config.LoopCount >= 0 || perLoop == 0 {
		looped = perLoop * cmp.Or(config.LoopCount, 1)
	}
	events := series{definition: core.Encode(config), length: looped + min(1, len(final))}
	if config.PayloadFile != "" {
		events.definition = append(events.definition, written...)
	}
	events.delay = func(i int) param.Duration {
		switch {
		case i == 0:
			return config.StartupDelay
		case i%perLoop == 0:
			return config.RepeatDelay + config.EventDelay + config.LoopDelay
		case i%repeats == 0:
			return config.RepeatDelay + config.EventDelay
		}
		return config.RepeatDelay
	}
	var order shuffle
	events.at = func(i int, seed uint64) watch.Notice {
		fields := final
		if i < looped && config.Randomize {
			fields = payload[order.of(seed, i/perLoop, len(payload))[i%perLoop/repeats]]
		} else if i < looped {
			fields = payload[i%perLoop/repeats]
		}
		notice := noticeOf(param.Merge(additions(config, i), fields))
		if len(s.Config.Secret) > 0 {
			notice.Secret = slices.Sorted(maps.Keys(fields)) // any of them may be the one that was made from a secret
		}
		return notice
	}
	return events.play(ctx, out)
}

func (s Source) payload() (payload json.RawMessage, err error) {
	name := s.Config.Generic.PayloadFile
	if name == "" {
		return s.Config.Generic.Payload, nil
	}
	path := name
	if !filepath.IsAbs(name) {
		path = filepath.Join(s.projectDir(), name)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("payload_file %s: %w", name, errors.Unwrap(err))
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxPayloadFile+1))
	if err != nil || len(content) > maxPayloadFile {
		return nil, cmp.Or(err, fmt.Errorf("payload_file %s is larger than %d MiB", name, maxPayloadFile>>20))
	}
	err = yamldoc.Unmarshal(yamldoc.File{Name: name, Content: string(content)}, &payload, "payload_file")
	return payload, err
}

func checkEnvironment(wanted param.Vars) error {
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if value, set := os.LookupEnv(name); !set || value != textOf(wanted[name]) {
			return fmt.Errorf("check_env_vars: the node's %s is not set to the expected value", name)
		}
	}
	return nil
}

// textOf gives a text, or a number as it was written.
func textOf(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// additions are the fields that options add to an event.
func additions(config *rulebook.GenericSource, i int) param.Vars {
	fields := param.Vars{}
	if config.CreateIndex != "" {
		fields[config.CreateIndex] = core.JSON(i)
	}
	if config.BlobSize > 0 {
		fields["blob"] = core.JSON(strings.Repeat("x", config.BlobSize))
	}
	switch now := time.Now(); {
	case !config.Timestamp:
	case config.TimeFormat == rulebook.TimeEpoch:
		fields["timestamp"] = core.JSON(now.Unix())
	case config.TimeFormat == rulebook.TimeISO:
		fields["timestamp"] = core.JSON(now.Format("2006-01-02T15:04:05.000000"))
	default:
		fields["timestamp"] = core.JSON(now.Format("2006-01-02 15:04:05.000000"))
	}
	return fields
}

// shuffle is the order of one loop, which is the same after a restart.
type shuffle struct {
	loop  int
	order []int
}

func (s *shuffle) of(seed uint64, loop, length int) []int {
	if s.order == nil || s.loop != loop {
		s.loop, s.order = loop, rand.New(rand.NewPCG(seed, uint64(loop))).Perm(length)
	}
	return s.order
}
