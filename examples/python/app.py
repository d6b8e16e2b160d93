"""A sartor module in Python: gives every object a team label, and refuses another team's."""

import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import policy
from wit_world.imports.types import Stage

SCHEMA = {"type": "object", "properties": {"team": {"type": "string"}}, "required": ["team"]}


class Policy(exports.Policy):
    def describe(self) -> policy.Description:
        return policy.Description("team-label", "1.0.0", json.dumps(SCHEMA), [])

    def prepare(self, setup: policy.Setup) -> list[policy.Rule]:
        settings = json.loads(setup.settings.value) if isinstance(setup.settings, policy.Settings_Policy) else {}
        team = settings.get("team")
        if not isinstance(team, str):
            raise Err(policy.Invalid(0, "/team", "give the team's name"))
        everything = policy.Selector([], None, None, None, [], False, False)
        stages = [Stage.RENDER, Stage.CREATE, Stage.UPDATE]
        return [policy.Rule([everything], [], stages, 0, None, "", [], team.encode())]

    def evaluate(self, plan: bytes, request: policy.Request) -> policy.Response:
        team = plan.decode()
        labels = json.loads(request.object)["metadata"].get("labels") or {}
        if labels.get("team", team) != team:
            denial = policy.Denial(f"{labels['team']!r} is another team; use {team!r}", "/metadata/labels/team", 403)
            return policy.Response(policy.Decision_Deny(denial), [])
        patch = [{"op": "add", "path": "/metadata/labels", "value": labels | {"team": team}}]
        return policy.Response(policy.Decision_Patch(json.dumps(patch)), [])
