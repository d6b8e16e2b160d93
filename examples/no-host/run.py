"""Runs a sartor module with nothing but wasmtime, by the contract in wit/policy.wit.

    sartor module export tolerations -o tolerations.wasm
    python run.py tolerations.wasm '{"notReadySeconds": 40}' < pod.json

It prints each rule's JSON Patch for a Pod. Matching, limits and the guard are a host's job, and are left out.
"""

import sys
from typing import Any

from wasmtime import Engine, Store
from wasmtime.component import Component, Linker, Record, Variant

INTERFACE = "sartor:policy/policy@0.1.0"


def record(**fields: object) -> Record:
    value = Record()
    vars(value).update({name.replace("_", "-"): field for name, field in fields.items()})
    return value


class Module:
    def __init__(self, path: str) -> None:
        self.engine = Engine()
        self.component = Component.from_file(self.engine, path)
        self.linker = Linker(self.engine)
        self.linker.define_unknown_imports_as_traps(self.component)

    def call(self, name: str, *arguments: object) -> Any:
        """Each call gets a new instance, as the contract says."""
        store = Store(self.engine)
        instance = self.linker.instantiate(store, self.component)
        index = instance.get_export_index(store, name, instance.get_export_index(store, INTERFACE))
        function = instance.get_func(store, index) if index else None
        if function is None:
            sys.exit(f"the component does not export {INTERFACE}")
        return function(store, *arguments)


def main(path: str, settings: str) -> None:
    module = Module(path)
    setup = record(settings=settings, target=None, stages=["render"], default_namespace="default")
    rules = module.call("prepare", setup)
    if not isinstance(rules, list):
        sys.exit(f"{rules.path}: {rules.message}")
    request = record(
        object=sys.stdin.read(), old_object=None, stage="render", namespace="", subresource="", user=None, client="",
        pod_specs=["/spec"],
    )
    for rule in rules:
        response = module.call("evaluate", rule.plan, request)
        if isinstance(response, str):
            sys.exit(response)
        decision: Variant = response.decision
        if decision.tag == "deny":
            sys.exit(vars(decision.payload)["message"])
        print(decision.payload if decision.tag == "patch" else "[]")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
