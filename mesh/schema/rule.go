package schema

import (
	"opsmesh/fsm/core"
	"opsmesh/fsm/reaction"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/spec/rulebook"
	"opsmesh/fsm/spec/yamldoc"
)

// Rehearse is rulebooks to try on stored events.
type Rehearse struct {
	Files []yamldoc.File `json:"files"`
	rulebook.Defaults
	Since param.Duration `json:"since,omitempty" doc:"How far back to look. Default: 1h."`
}

// Rehearsal is what rulebooks would have done with the events From to Through.
type Rehearsal struct {
	From      uint64              `json:"from"`
	Through   uint64              `json:"through"`
	Complete  bool                `json:"complete" doc:"False if it stopped at the limit of 1,000 reactions."`
	Reactions []reaction.Reaction `json:"reactions"`
}

// MaxFolder bounds the folder of an apply, compressed.
const MaxFolder = 16 << 20

// ErrFolderTooLarge is the refusal of a larger one.
var ErrFolderTooLarge = core.Refuse(core.TooLarge,
	"the folder of --project takes more than %d MiB compressed: apply it as a Project, and name that", MaxFolder>>20)
