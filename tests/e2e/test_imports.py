"""People and workcenters are imported from CSV, and the set-up's warnings span three services."""

import asyncio
from decimal import Decimal

import pytest

from floorline_sim.plex import PlexStandIn
from tests.support.plant import line_with_workcenters

PEOPLE, WORKCENTERS = "/api/imports/people", "/api/imports/workcenters"


@pytest.fixture
async def admin(shared_site):
    await shared_site.ensure("escalations-api", "line-gateway", "outbox-sender")
    return await shared_site.company()


async def preview(api, path, *lines):
    return await api.post(f"{path}/preview", {"csv": "\r\n".join(lines)})


async def load(api, path, *lines):
    """Returns each row's action."""
    return [row["action"] for row in (await api.post(path, {"csv": "\r\n".join(lines)}))["rows"]]


async def people(admin):
    return {user["name"]: user for user in await admin.rows.items("/api/users", machines=False)}


def places_of_mistakes(report):
    return [(row["line"], each["column"]) for row in report["rows"] for each in row["mistakes"]]


async def badge_holder(admin, badge):
    refusal = await admin.rows.post("/api/users", {"name": "probe", "roles": [], "badge": badge}, expect=409)
    return refusal["detail"].removeprefix("This is the badge of ").partition(".")[0]


async def test_people_are_previewed_then_imported_once(admin):
    sheet = (
        "\ufeffUser name;Name;Badge;Language;Roles;Site;Disabled;Department",
        'ana;Ana Núñez;0040012345;Español;"packer\nparks on cell at site-2/line-1";site-1;;Press',
        "ben;Ben Carter;;en-US;quality, approver;;TRUE;",
        ";;;;;;;",
    )
    seen = await preview(admin.rows, PEOPLE, *sheet)
    assert seen["warnings"] == ['These columns are ignored: "Department".']
    assert seen["rows"][0]["warnings"] == ['There is no site "site-1".', 'There is no site "site-2".']
    assert list(await people(admin)) == ["admin"]

    request = {"csv": "\r\n".join(sheet), "revision": seen["revision"]}
    answers = await asyncio.gather(*(admin.rows.post(PEOPLE, request) for _ in range(2)))
    assert sorted(answer["rows"][0]["action"] for answer in answers) == ["add", "keep"]
    stored = await people(admin)
    assert (stored["ana"]["fullName"], stored["ana"]["language"]) == ("Ana Núñez", "es")
    assert stored["ana"]["roles"] == [
        {"role": "packer", "access": "work", "siteId": "site-1", "lineId": None},
        {"role": "cell", "access": "park", "siteId": "site-2", "lineId": "line-1"},
    ]
    assert (stored["ben"]["roles"], stored["ben"]["disabled"]) == (["quality", "approver"], True)
    assert await badge_holder(admin, "40012345") == "ana"
    audit = await admin.rows.items("/api/audit", action="user.created")
    assert len(audit) == 2
    assert "40012345" not in str([seen, answers, audit])


async def test_an_import_changes_only_filled_cells_and_can_swap_badges(admin):
    await load(
        admin.rows, PEOPLE, "name,email,badge,roles", "ana,a@plant.example,1111,packer", "ben,,2222,packer"
    )
    changed = ("name,email,badge,roles", "ANA,,2222,welder", "ben,,1111,")
    assert await load(admin.rows, PEOPLE, *changed) == ["change", "change"]
    stored = await people(admin)
    assert (stored["ana"]["email"], stored["ana"]["roles"]) == ("a@plant.example", ["welder"])
    assert stored["ben"]["roles"] == ["packer"]
    assert [await badge_holder(admin, badge) for badge in ("1111", "2222")] == ["ben", "ana"]

    await load(admin.rows, PEOPLE, "name,email,badge,roles", "ana,none,none,none")
    ana = (await people(admin))["ana"]
    assert (ana["email"], ana["hasBadge"], ana["roles"]) == (None, False, [])


async def test_each_mistake_about_people_is_named_by_its_line_and_nobody_is_imported(admin):
    await admin.rows.post("/api/users", {"name": "old", "roles": [], "badge": "9999"})
    office = await admin.user("office", "quality")
    await admin.site.identity.execute("UPDATE users SET sign_on_issuer = 'idp' WHERE id = $1", office.user_id)
    sheet = (
        "name,badge,language,email,roles",
        "fine,5555,es,,packer",
        "a,1.23E+11,Klingon,not an address,admin at site-1",
        "b,005555",
        "c,9999",
        "d,4001234567890120000",
        "e,12345.00",
        "f,12",
        "?ukasz",
        "floorline",
        "admin,,,,packer",
        "office,,,,approver",
    )
    assert places_of_mistakes(await preview(admin.rows, PEOPLE, *sheet)) == [
        *((3, column) for column in ("Badge", "Language", "Email", "Roles")),
        *((line, "Badge") for line in range(4, 9)),
        *((9, "User name"), (10, "User name"), (11, "Roles"), (12, "Roles")),
    ]
    refusal = await admin.rows.post(PEOPLE, {"csv": "\n".join(sheet)}, expect=422)
    assert refusal["detail"].startswith('Nothing was imported. Line 3, Badge: "1.23E+11" is a number')
    assert sorted(await people(admin)) == ["admin", "office", "old"]


async def test_an_import_does_not_undo_a_change_made_since_its_preview(admin):
    ana = await admin.rows.post("/api/users", {"name": "ana", "roles": [], "badge": "1111"})
    seen = await preview(admin.rows, PEOPLE, "name,badge", "ana,2222")
    await admin.rows.patch(f"/api/users/{ana['id']}", {"badge": "3333"})
    stale = await admin.rows.post(
        PEOPLE, {"csv": "name,badge\nana,2222", "revision": seen["revision"]}, expect=409
    )
    assert stale["code"] == "preview-outdated"
    assert await badge_holder(admin, "3333") == "ana"


async def test_workcenters_keep_the_rules_that_a_sheet_leaves_out(admin):
    sheet = (
        "Workcenter;Site;Workcenter_Key;Workcenter_Code;Max quantity;Needs approval;Scrap reasons;Statuses",
        'Cut/1;site-1;61;007;1.200,5;Scrap;"Burr, large\nCrack";"Production=1;Idle: 2"',
    )
    assert [await load(admin.outbox, WORKCENTERS, *sheet) for _ in range(2)] == [["add"], ["keep"]]
    [row] = (await preview(admin.outbox, WORKCENTERS, "name,active,approve", "Cut/1,FALSO,"))["rows"]
    assert row["changes"] == [{"column": "Active", "before": "yes", "after": "no"}]
    await load(admin.outbox, WORKCENTERS, "name,active,approve", "Cut/1,FALSO,")
    [stored] = await admin.outbox.items("/api/workcenters")
    del stored["etag"]
    assert stored == {
        "id": "Cut/1",
        "siteId": "site-1",
        "plexKey": 61,
        "plexCode": "007",
        "active": False,
        "requireOperator": False,
        "maxQuantity": Decimal("1200.5"),
        "approve": ["scrap"],
        "scrapReasons": ["Burr, large", "Crack"],
        "statuses": [{"name": "Production", "key": 1}, {"name": "Idle", "key": 2}],
    }


async def test_each_mistake_about_workcenters_is_named_by_its_line_and_none_is_imported(admin):
    await admin.outbox.put("/api/workcenters/Cut", {"siteId": "site-1"})
    async with PlexStandIn() as plex:
        await admin.outbox.put("/api/plex", plex.settings)
    sheet = (
        "name;site;key;code;max quantity;approval;statuses",
        "Fine;site-1;1;F",
        "cut;site-1;2;C",
        "A;;1,5;A;1,000;everything;Idle",
        "B;site-1;;B",
        "C;site 1;3;C;0",
    )
    assert places_of_mistakes(await preview(admin.outbox, WORKCENTERS, *sheet)) == [
        (3, "Workcenter"),
        *((4, column) for column in ("Plex key", "Max quantity", "Needs approval", "Statuses", "Site")),
        *((5, "Plex key"), (6, "Site"), (6, "Max quantity")),
    ]
    await admin.outbox.post(WORKCENTERS, {"csv": "\n".join(sheet)}, expect=422)
    assert len(await admin.outbox.items("/api/workcenters")) == 1


async def test_a_warning_is_there_as_soon_as_the_save_is_answered(admin):
    async def warned():
        return {
            (each["name"], each["code"]) for each in await admin.rows.items("/api/setup-warnings", limit=1)
        }

    grant = {"role": "packer", "siteId": "site-1", "lineId": "line-1"}
    await admin.rows.post("/api/users", {"name": "ana", "roles": [grant]})
    assert await warned() == {("ana", "unknown-site")}
    await admin.gateway.put("/api/lines/site-1/line-1", line_with_workcenters())
    assert await warned() == {("site-1/line-1", "unknown-workcenter")}

    station = {"siteId": "site-1", "lineId": "line-1", "stationId": "packer"}
    await admin.rows.post("/api/tablets", {"name": "Dock", "roles": ["Packer"], **station})
    await admin.gateway.delete("/api/lines/site-1/line-1")
    await admin.rows.put("/api/sites/site-1", {"timeZone": "UTC"})
    assert await warned() == {("ana", "unknown-line"), ("Dock", "role-case")}
