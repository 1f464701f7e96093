from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorline_contracts.facets import HandoffErrorFacets
from floorline_contracts.writes import REQUESTS
from tests.webhook_dispatcher.plant import COMPLETED, variables
from webhook_dispatcher.domain import catalog
from webhook_dispatcher.domain.matching import WebhookIndex, WebhookMatcher
from webhook_dispatcher.domain.rules import Condition, Rule
from webhook_dispatcher.domain.webhooks import WebhookConfig


def matcher(name, *rules, **settings):
    written = [dict(zip(("variable", "comparer", "value"), rule, strict=True)) for rule in rules]
    return WebhookMatcher(
        name, 1, WebhookConfig(name=name, url="http://a", events=[COMPLETED], rules=written, **settings)
    )


@pytest.mark.parametrize(
    ("actual", "comparer", "value", "holds"),
    [
        ("1001", "=", 1001, True),
        (Decimal("1001.0"), "=", "1001", True),
        (9007199254740993, "=", "9007199254740992", False),
        ("1001", "!=", 1001, False),
        ("cut-01", "=", "CUT-01", False),
        ("1E3", "=", 1000, False),
        (True, "=", "true", True),
        (True, "=", 1, False),
        ("9", "<", 10, True),
        ("9", "<", "10", True),
        (10, "<", 10, False),
        ("-0.5", ">", "-1", True),
        ("b", ">", "a", True),
        ("many", ">", 10, False),
        ("many", "<", 10, False),
        ("2026-03-01T10:00:00+02:00", "=", "2026-03-01T08:00:00Z", True),
        ("2026-03-01T10:00:00+02:00", "<", "2026-03-01 09:00", True),
        ("2026-03-01T00:00:01Z", ">", "2026-03-01", True),
        ("0001-01-01T00:00:00+23:00", "<", "9999-12-31T23:59:59-23:00", True),
        ("2026-13-45", "=", "2026-13-45", True),
        (1002, "in", ["1001", "1002"], True),
        (100, "in", ["1001"], False),
        (1002, "not in", ["1001", "1002"], False),
        (7, "not in", ["1001"], True),
        (["a"], "=", "a", False),
        (None, "=", "", False),
        (None, "<", 1, False),
        (None, ">", 1, False),
        (None, "in", [""], False),
        (None, "!=", "", True),
        (None, "not in", [""], True),
    ],
)
def test_comparers(actual, comparer, value, holds):
    assert Condition(Rule(variable="v", comparer=comparer, value=value)).matches(actual) is holds


@pytest.mark.parametrize(
    ("actual", "comparer", "value", "by_default", "as_text", "as_number"),
    [
        ("4711.10", "=", "4711.1", False, False, True),
        ("4711.10", "=", "4711.10", True, True, True),
        ("0042", "in", ["42", "7"], False, False, True),
        ("0042", "not in", ["42", 7], True, True, False),
        ("0042", "=", 42, True, False, True),
        (Decimal("4711.10"), "!=", "4711.1", False, True, False),
        (Decimal("4711.10"), "=", "4711.10", True, True, True),
        ("9", "<", "10", True, False, True),
    ],
)
def test_digits_compare_as_text_or_as_a_number(actual, comparer, value, by_default, as_text, as_number):
    for compare_as, holds in [(None, by_default), ("text", as_text), ("number", as_number)]:
        rule = {"variable": "v", "comparer": comparer, "value": value, "compareAs": compare_as}
        config = WebhookConfig(name="a", url="http://a", events=[COMPLETED], rules=[rule])
        stored = WebhookConfig.model_validate(config.model_dump())
        assert (
            bool(WebhookIndex([WebhookMatcher("a", 1, stored)]).matching(variables({"v": actual}))) is holds
        )


def test_only_a_number_can_be_compared_as_one():
    with pytest.raises(ValueError, match="must be a number"):
        Rule(variable="v", comparer="in", value=["1", "C-12"], compare_as="number")


LINKED = {
    "orderLine": {"7": {"orderId": "SO/1", "article": "Shirt"}},
    "order": {"SO/1": {"customer": "Acme", "orderLineId": 7}},
    "station": {"1001": {"name": "Stored", "hall": "A"}},
}


@pytest.mark.parametrize(
    ("data", "path", "value"),
    [
        ({"orderLineId": 7}, "orderLine.order.customer", "Acme"),
        ({"orderLineId": "7"}, "orderLine.order.orderLine.article", "Shirt"),
        ({"orderLineId": 8}, "orderLine.id", 8),
        ({"orderLineId": 8}, "orderLine.order.customer", None),
        ({"orderLine": {"orderId": "SO/1"}}, "orderLine.order.customer", "Acme"),
        ({"station": {"id": 1001}}, "station.hall", "A"),
        ({"stationId": 1001, "station": {"name": "Inline"}}, "station.name", "Inline"),
        ({"stationId": 1001, "station": {"name": "Inline"}}, "station.hall", "A"),
        ({"metadata": {"orderId": "SO/1"}}, "metadata.order.customer", "Acme"),
        ({"station": "cut-01"}, "station", "cut-01"),
        ({"lots": ["L1", "L2"]}, "lots.1", "L2"),
        ({"lots": ["L1"]}, "lots.1", None),
        ({"a": "text"}, "a.__class__", None),
        ({"event": {"id": "forged", "shift": 2}}, "event.id", "e1"),
        ({"event": {"id": "forged", "shift": 2}}, "event.shift", 2),
        ({}, "event.type", COMPLETED),
        ({}, "event.timestamp", "2026-01-15T06:30:00Z"),
    ],
)
def test_variables(data, path, value):
    assert variables(data, LINKED).get(path) == value


def test_the_line_fills_in_only_what_the_entity_lacks():
    data = {"stationId": "1001", "station": {"name": "cut-01", "process": "cut"}}
    assert variables(data, LINKED, source="floorline").get("station") == {
        "id": "1001",
        "name": "Stored",
        "hall": "A",
        "process": "cut",
    }


def test_listing_the_variables_ends_on_a_ring_of_links():
    listed = dict(variables({"orderLineId": 7}, LINKED))
    assert listed["orderLine.order.customer"] == "Acme"
    assert "orderLine.order.orderLine.article" not in listed


VALUE = st.sampled_from([1, "1", 2, "x"])
VARIABLE = st.sampled_from("ab")
RULE = st.tuples(VARIABLE, st.sampled_from(["=", "!=", "<", ">"]), VALUE) | st.tuples(
    VARIABLE, st.sampled_from(["in", "not in"]), st.lists(VALUE, min_size=1, max_size=3)
)


@given(st.lists(st.lists(RULE, max_size=3), max_size=5), st.dictionaries(VARIABLE, VALUE))
def test_the_index_finds_exactly_those_that_match(rule_sets, data):
    matchers = [matcher(str(n), *rules) for n, rules in enumerate(rule_sets)]
    event = variables(data)
    found = sorted(each.id for each in WebhookIndex(matchers).matching(event))
    assert found == [each.id for each in matchers if each.matches(event)]


def test_of_a_thousand_webhooks_with_equalities_one_is_tried():
    index = WebhookIndex([matcher(str(n), ("site", "=", "a"), ("station", "=", n)) for n in range(1000)])
    assert [each.id for each in index.candidates(variables({"site": "a", "station": "617"}))] == ["617"]


@pytest.mark.parametrize(
    "spellings", [(1000, "1000.0", "01000"), (0, "-0.0"), ("2026-03-01T10:00+02:00", "2026-03-01T08:00:00Z")]
)
def test_equal_values_share_an_order(spellings):
    ordered = matcher("a", orderBy="v")
    assert len({ordered.message_for(variables({"v": value})).order_key for value in spellings}) == 1


@pytest.mark.parametrize("event_type", sorted(catalog.classes()))
def test_each_type_has_a_description_and_a_sample_that_its_own_model_accepts(event_type):
    entry = catalog.entry(event_type)
    catalog.classes()[event_type](company_id="c", data=entry.sample)
    assert entry.description
    sample = variables(entry.sample)
    assert [variable.name for variable in entry.variables if sample.get(variable.name) is None] == []
    assert "{}" not in str(entry.sample)


def test_samples_have_every_field_of_every_request_and_of_a_stop():
    sampled = {*catalog.entry("write.sent").sample["request"], *catalog.entry("move.sent").sample["request"]}
    assert sampled == {field.alias for model in REQUESTS.values() for field in model.model_fields.values()}
    assert set(catalog.entry("escalation.created").sample["metadata"]) == set(
        HandoffErrorFacets.__annotations__
    )
