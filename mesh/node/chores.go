package node

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"opsmesh/engines/project"
	"opsmesh/fsm"
	"opsmesh/fsm/condition"
	"opsmesh/fsm/core"
	stored "opsmesh/fsm/project"
	"opsmesh/fsm/roster"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/task"
	"opsmesh/mesh/replica"
	"opsmesh/mesh/retention"
)

// doChores carries out the tasks that are the leader's own.
func (s *server) doChores(term context.Context) {
	os.RemoveAll(s.path(scratchFolder))
	supervise(term, s.replica, roster.Topic(task.Leader), func(state *fsm.State) map[string]task.Task {
		chores := map[string]task.Task{}
		for t := range state.Tasks.OnNode(task.Leader) {
			if !t.Canceled {
				chores[t.ID] = *t
			}
		}
		return chores
	}, func(ctx context.Context, t task.Task) {
		returned, err := s.doChore(ctx, *t.Work.Chore)
		result := task.Result{Success: true, Ending: task.Returned, Return: returned}
		if err != nil {
			result = task.Failure(task.Broken, err.Error())
		}
		if ctx.Err() == nil {
			_, _ = insist(ctx, s, fsm.ReportChore, task.Report{Task: t.ID, Result: &result}) // else the next leader does it again
		}
	})
}

func (s *server) doChore(ctx context.Context, chore task.Chore) (json.RawMessage, error) {
	switch {
	case chore.Condition != nil:
		holds, err := evaluate(*chore.Condition)
		return core.JSON(holds), err
	case chore.Fetch != nil:
		revision, err := s.fetchProject(ctx, *chore.Fetch)
		return core.JSON(revision), err
	case chore.Cleanup != nil:
		deleted, err := s.cleanUpHistory(ctx, *chore.Cleanup)
		return core.JSON(deleted), err
	case chore.Occurrence != nil:
		next, err := chore.Occurrence.Schedule.Next(chore.Occurrence.After)
		return core.JSON(next), err
	}
	return nil, errors.New("the leader's version does not know that kind of task")
}

func evaluate(c task.Condition) (bool, error) {
	parsed, err := condition.Parse(c.Text)
	if err != nil {
		return false, err
	}
	return parsed.Holds(map[string]any{"vars": c.Vars.Values()}), nil
}

func (s *server) fetchProject(ctx context.Context, fetch task.Fetch) (stored.Revision, error) {
	credentials := map[string]string{}
	for use, sealed := range fetch.Credentials {
		credentials[use] = s.root.OpenText(sealed)
	}
	if err := os.MkdirAll(s.path(scratchFolder), 0o700); err != nil {
		return stored.Revision{}, err
	}
	revision, packed, err := project.Fetch(ctx, fetch.Project, credentials, s.path(scratchFolder))
	digest := project.Digest(packed)
	if err == nil && !replica.Read(s.replica, func(state *fsm.State) bool { return state.Projects.HasTree(digest) }) {
		_, err = insist(ctx, s, fsm.StoreTree, stored.Tree{Digest: digest, Packed: packed})
	}
	return stored.Revision{Revision: revision, Tree: digest}, err
}

// cleanUpHistory does a management job, and counts what it deleted.
func (s *server) cleanUpHistory(ctx context.Context, job task.Cleanup) (deleted int, err error) {
	if slices.Contains([]spec.Cleanup{spec.CleanupTokens, spec.CleanupLogins}, job.Job) {
		return insist(ctx, s, fsm.SweepTokens, job.Job == spec.CleanupLogins)
	}
	for {
		if err := s.replica.Flush(); err != nil {
			return deleted, err
		}
		cut, count, err := retention.Cleanup(s.replica, job.Job, job.Before)
		if err != nil || count == 0 {
			return deleted, err
		}
		if _, err := insist(ctx, s, fsm.Prune, cut); err != nil {
			return deleted, err
		}
		deleted += count
	}
}
