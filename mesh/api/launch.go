package api

import (
	"cmp"

	"opsmesh/fsm"
	"opsmesh/fsm/workflow"
)

type launchRequest struct {
	Brevity
	Body workflow.Launch
}

// startRun seals the secrets among the variables before anything is proposed.
func (c *call) startRun(in *launchRequest) (workflow.Run, error) {
	launch := in.Body
	launch.ByPerson = true
	if len(launch.Vars) > 0 {
		if err := cmp.Or(invalidOrNil(launch.Vars.CheckGiven()), c.cluster.Sync(c.ctx())); err != nil {
			return workflow.Run{}, err
		}
		questions := live(c, func(s *fsm.State) workflow.Questions { return s.Runs.Questions(launch.Workflow) })
		if err := questions.Seal(launch.Vars, c.seal); err != nil {
			return workflow.Run{}, invalid(err)
		}
	}
	summary, err := submit(c, fsm.StartRun, launch)
	return in.answer(c, summary, err)
}

func invalidOrNil(err error) error {
	if err == nil {
		return nil
	}
	return invalid(err)
}
