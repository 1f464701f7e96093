import pytest
from pydantic import ValidationError

from escalations_api.domain.calendar import Calendar
from floorline_contracts.base import explain

EARLY = {"name": "Early", "from": "06:00", "to": "14:00"}
NIGHT = {"name": "Night", "from": "22:00", "to": "06:00"}


def pause(start, end):
    return {"from": start, "to": end}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"timeZone": "Detroit"}, "timeZone: must be the name of a time zone"),
        ({"timeZone": "../etc"}, "timeZone: must be the name of a time zone"),
        ({"shifts": [EARLY | {"to": "2pm"}]}, "shifts[0].to: write a time on the 24-hour clock"),
        ({"shifts": [EARLY | {"days": ["lun"]}]}, "shifts[0].days[0]: Input should be 'mon'"),
        ({"shifts": [EARLY, NIGHT | {"to": "06:01"}]}, 'at 06:00, before "Night" has ended at 06:01'),
        (
            {"shifts": [EARLY | {"days": ["mon"]}, NIGHT | {"to": "07:00", "days": ["sun"]}]},
            '"Early" begins on Monday',
        ),
        ({"shifts": [NIGHT | {"breaks": [pause("05:50", "06:10")]}]}, "is not inside the shift"),
        ({"shifts": [NIGHT | {"breaks": [pause("00:10", "00:40"), pause("23:50", "00:20")]}]}, "overlaps"),
    ],
)
def test_a_wrong_calendar_is_refused_with_its_cause(fields, cause):
    with pytest.raises(ValidationError) as refusal:
        Calendar.model_validate({"timeZone": "UTC"} | fields)
    assert cause in explain(refusal.value)


async def test_an_admin_sets_a_calendar_and_the_sites_people_read_it(admin):
    shifts = [EARLY | {"days": ["Friday", 1]}, NIGHT | {"breaks": [pause("23:50", "00:20")]}]
    saved = await admin.rows.put("/api/sites/site-1", {"timeZone": "Europe/Madrid", "shifts": shifts})
    assert saved["shifts"][0] == EARLY | {"days": ["mon", "fri"], "breaks": []}
    assert await admin.rows.put("/api/sites/site-1", {"timeZone": "Europe/Madrid", "shifts": shifts}) == saved
    await admin.rows.put("/api/sites/site-2", {"timeZone": "UTC"})
    await admin.rows.put("/api/sites/site-2", {"timeZone": "Asia/Kolkata"})
    assert [site["timeZone"] for site in await admin.rows.items("/api/sites")] == [
        "Europe/Madrid",
        "Asia/Kolkata",
    ]

    olga = await admin.user("olga", {"role": "operator", "siteId": "site-1", "lineId": "line-1"})
    assert await olga.rows.items("/api/sites") == [saved]
    assert await olga.rows.get("/api/sites/site-1") == saved
    await olga.rows.get("/api/sites/site-2", expect=403)
    await olga.rows.put("/api/sites/site-1", {"timeZone": "UTC"}, expect=403)
