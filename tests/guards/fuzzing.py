"""Schemathesis makes valid and invalid requests from an OpenAPI document.

None may give a 5xx, or a status of success that the document lacks.
"""

import copy
import os

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

#: Requests for each call. Set the variable for a deeper run than every test run can afford.
DEEPER = os.environ.get("FLOORLINE_TEST_EXAMPLES")
EXAMPLES = int(DEEPER or 8)


def kept_at_home(value, url):
    """A generated address must never be called, so each leads to the test's own receiver instead."""
    if isinstance(value, dict):
        return {name: kept_at_home(member, url) for name, member in value.items()}
    if isinstance(value, list):
        return [kept_at_home(member, url) for member in value]
    return url if isinstance(value, str) and "://" in value else value


def fuzz_one(operation, furnished, base_url, receiver_url):
    statuses = []

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.one_of([operation.as_strategy(mode) for mode in GenerationMode]))
    def call(case):
        if len(statuses) % 3 != 2:
            case.path_parameters = furnished.parameters(operation.path)
        case.body = kept_at_home(case.body, receiver_url)
        case.query.pop("wait", None)  # it would hold the call
        headers = {"Authorization": f"Bearer {furnished.admin.token}"}
        response = case.call(base_url=base_url, headers=headers, timeout=60)
        assert response.status_code < 500, case.as_curl_command()
        is_declared = str(response.status_code) in operation.definition.raw["responses"]
        assert is_declared or response.status_code >= 400, case.as_curl_command()
        statuses.append(response.status_code)

    call()
    return statuses


def fuzz(document, furnished, base_url, receiver_url):
    """Gives the statuses. Deletions come last, so that the other calls find their records."""
    document = copy.deepcopy(document)
    for methods in document["paths"].values():
        for described in methods.values():
            described.pop("security", None)  # or many an invalid request would only lack its token
    operations = [result.ok() for result in schemathesis.openapi.from_dict(document).get_all_operations()]
    return {
        status
        for operation in sorted(operations, key=lambda operation: operation.method.upper() == "DELETE")
        if operation.path != "/api/stream"
        for status in fuzz_one(operation, furnished, base_url, receiver_url)
    }
