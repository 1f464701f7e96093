import pytest

from escalations_api.dashboard.menu import PAGES
from floorline_runtime.identity.caller import Caller, Grant

SITE = {"siteId": "site-1"}


@pytest.mark.parametrize(
    ("roles", "pages"),
    [
        ([], "work"),
        ([{"role": role, "access": "park"} for role in ("admin", "quality", "packer")], "work"),
        ([{"role": "packer", **SITE}], "work line pack book overview trace holds"),
        ([{"role": "approver", **SITE}], "work outbox"),
        (["integrator"], "work line pack book outbox webhooks"),
        (["quality"], "work line pack overview trace holds outbox executions webhooks"),
        ([{"role": "quality", **SITE}], "work line pack overview trace holds outbox"),
        (
            ["admin"],
            "work line pack book overview trace holds outbox hooks scripts executions webhooks setup",
        ),
    ],
)
def test_a_page_is_offered_only_to_those_whom_its_api_admits(roles, pages):
    caller = Caller("company", "user", "ana", "Ana", tuple(map(Grant.model_validate, roles)))
    assert [page.name for page in PAGES if page.is_offered_to(caller)] == pages.split()
