"""Hands a playbook's run-wide set_stats data to opsmesh as the step's artifacts."""
import json
import os

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "opsmesh_artifacts"
    CALLBACK_NEEDS_ENABLED = False

    def v2_playbook_on_stats(self, stats):
        artifacts = stats.custom.get("_run")
        if artifacts:
            with open(os.environ["OPSMESH_ARTIFACTS"], "w", encoding="utf-8") as out:
                json.dump(artifacts, out, default=str)
