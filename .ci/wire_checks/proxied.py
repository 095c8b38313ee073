"""Whole reviews through the gateway."""

import json

from .bench import ANSWER, CALLER, EXPLORE, KEY, Bench, check_report
from .gateway import MASTER_KEY, Gateway
from .script import OUTPUT_TOKENS, Json, TooLong, Turn, in_order, input_tokens, objects
from .wires import CHAT, MESSAGES, RESPONSES, Wire

# Each is the wire to the gateway, and the wire from it to the model.
Route = tuple[Wire, Wire]
ROUTES = ((CHAT, MESSAGES), (RESPONSES, RESPONSES), (MESSAGES, MESSAGES))


def _review(
    bench: Bench, gateway: Gateway, route: Route, *steps: Turn | TooLong
) -> tuple[Json, list[Json]]:
    """The report, and the requests as the model got them."""
    wire, upstream = route
    key_variable = "ANTHROPIC_AUTH_TOKEN" if wire is MESSAGES else wire.key_variable
    variables = {key_variable: MASTER_KEY, "SSL_CERT_FILE": str(gateway.authority)}
    gateway.wait()
    # LiteLLM gives Anthropic a Chat request's schema under a name that the SDK lacks.
    foreign_keys = ("output_format",) if wire is CHAT else ()
    with bench.model.playing(in_order(*steps, ANSWER), foreign_keys) as requests:
        output = bench.run(
            wire, exits=1, endpoint=gateway.url, model=upstream.model, variables=variables
        )
    assert [request.target for request in requests] == [upstream.path] * (len(steps) + 1)
    assert all(KEY in str(request.headers) for request in requests)
    return check_report(output), [request.body for request in requests]


def tool_calls(bench: Bench, gateway: Gateway, route: Route) -> None:
    report, [first, second] = _review(bench, gateway, route, EXPLORE)
    upstream = route[1]
    assert CALLER not in json.dumps(first) and CALLER in json.dumps(second)
    assert list(objects(second)).count(upstream.thinking or {}) == 1, second[upstream.history][1:]
    assert report["usage"]["input_tokens"] == input_tokens(first) + input_tokens(second)
    assert report["usage"]["output_tokens"] == 2 * OUTPUT_TOKENS
    if upstream is MESSAGES:
        prompt, _, results = second["messages"]
        for message in (prompt, results):
            assert any("cache_control" in block for block in objects(message)), message


def forced_last_turn(bench: Bench, gateway: Gateway, route: Route) -> None:
    _, bodies = _review(bench, gateway, route, EXPLORE, Turn("Doubtful.", thinks=True), Turn())
    assert bodies[-1]["tool_choice"] == route[1].no_calls, bodies[-1].get("tool_choice")


def restart(bench: Bench, gateway: Gateway, route: Route) -> None:
    _, bodies = _review(bench, gateway, route, EXPLORE, EXPLORE, TooLong())
    assert len(bodies[-1][route[1].history]) == 1


def unknown_authority(bench: Bench, gateway: Gateway) -> None:
    gateway.wait()
    variables = {CHAT.key_variable: MASTER_KEY}
    with bench.model.playing(in_order()) as requests:
        output = bench.run(CHAT, exits=3, endpoint=gateway.url, variables=variables)
    assert "certificate" in json.dumps(json.loads(output)["blocker"]), output
    assert not requests


ON_EVERY_ROUTE = (tool_calls, forced_last_turn, restart)
