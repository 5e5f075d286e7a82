"""Hands a playbook's run-wide set_stats data to opsmesh as the step's artifacts, with the names of those marked no_log."""
import json
import os

from ansible.executor.stats import AggregateStats
from ansible.plugins.callback import CallbackBase

RUN_WIDE = "_run"
KEEP_FACTS = "opsmesh_keep_facts"


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "opsmesh_artifacts"
    CALLBACK_NEEDS_ENABLED = False

    # Ansible hides the result of a no_log task from callbacks, but not what it added to the stats. So the stats are
    # added up again from the results that are shown, and a value that comes out differently has a hidden part.
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.shown = AggregateStats()
        self.any_hidden = False
        self.keeps_facts = False
        self.last_facts = None

    # A rule's set_facts and post_events also take set_fact, if that comes after any set_stats, as ansible-rulebook does.
    def v2_playbook_on_play_start(self, play):
        self.keeps_facts = KEEP_FACTS in play.get_variable_manager().extra_vars

    def v2_runner_on_ok(self, result):
        outcome = result.result if hasattr(result, "result") else result._result
        action = (result.task if hasattr(result, "task") else result._task).action.rpartition(".")[2]
        if self.keeps_facts and action in ("set_fact", "set_stats"):
            self.last_facts = outcome.get("ansible_facts")
        items = outcome.get("results")  # of a loop
        for item in [outcome] + (items if isinstance(items, list) else []):
            if isinstance(item, dict):
                self.add(item)

    def add(self, outcome):
        self.any_hidden |= "censored" in outcome
        stats = outcome.get("ansible_stats") or {}
        if not stats.get("per_host", True):
            add = self.shown.update_custom_stats if stats.get("aggregate") else self.shown.set_custom_stats
            for name, value in stats.get("data", {}).items():
                add(name, value)

    def v2_playbook_on_stats(self, stats):
        artifacts, shown = dict(stats.custom.get(RUN_WIDE, {})), self.shown.custom.get(RUN_WIDE, {})
        if artifacts.pop("_ansible_no_log", False):
            hidden = set(artifacts)
        else:
            hidden = {name for name, value in artifacts.items() if self.any_hidden and (name not in shown or shown[name] != value)}
        if self.last_facts:
            artifacts, hidden = self.last_facts, set()
        path = os.environ["OPSMESH_ARTIFACTS"]
        with open(os.path.join(os.path.dirname(path), "no-log.json"), "w", encoding="utf-8") as out:
            json.dump(sorted(map(str, hidden)), out)
        with open(path, "w", encoding="utf-8") as out:
            json.dump(artifacts, out, default=str)
