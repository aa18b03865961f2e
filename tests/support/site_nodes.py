"""Asks a node for what its sites do, in the words of docs/sites-protocol.md."""

import json

import torch
from forefeed.torch import Checkpointer
from support.faults import wait_until
from support.node import KEY
from support.saves import SMALL, state_of


def site_at(url, name="west", **settings):
    return {"name": name, "url": str(url), "poll": "50ms", **settings}


def post(node, route, run, key=KEY, **members):
    """Gives the status and the answer."""
    body = json.dumps({"run": str(run), **members}).encode()
    reply = node.ask("POST", f"/-/sites/{route}", body=body, key=key)
    return reply.status, json.loads(reply.body)


def granted(node, route, run, **members):
    status, answer = post(node, route, run, **members)

    assert status == 200, answer
    return answer


def offers_of(node, run, **members):
    return {offer["step"]: offer for offer in granted(node, "surveys", run, **members)["offers"]}


def whole_copy(node, run, step, **members):
    """Asks for it as an evaluator does."""
    offer = offers_of(node, run, **members)[step]

    def is_whole():
        offer.update(granted(node, "copies", run, name=offer["name"], wait=5, read=True, **members))
        return offer["state"] == "whole"

    wait_until(is_whole)
    return offer


def report_of(node, key=KEY):
    reply = node.ask("GET", "/-/sites", key=key)

    assert reply.status == 200, reply.body
    return json.loads(reply.body)


def steps_in_state(report, state):
    return sorted(each["step"] for each in report["transfers"] if each["state"] == state)


def await_steps(node, state, steps):
    wait_until(lambda: steps_in_state(report_of(node), state) == steps)


def assert_holds_weights(offer, elements=SMALL, **options):
    with Checkpointer(offer["folder"].rpartition("/")[0], **options) as checkpointer:
        weights = checkpointer.read(offer["step"])["weights"]

    assert torch.equal(weights, state_of(offer["step"], elements)["weights"])
