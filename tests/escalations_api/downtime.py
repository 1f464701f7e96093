"""Writes what line-gateway would say about a line's machines."""

from datetime import timedelta

from floorline_contracts.base import now
from floorline_contracts.facts import ModeEntered, PartsCounted
from floorline_contracts.lines import DowntimeRules, LineDeclared
from tests.support.waiting import until

MINUTE = timedelta(minutes=1)
REASONS = ["Die change", "No material", "=Breakdown"]
BREAKS = [
    {"from": "08:00", "to": "08:15"},
    {"from": "10:00", "to": "10:30"},
    {"from": "12:00", "to": "12:15"},
]
EARLY = {"name": "Early", "from": "06:00", "to": "14:00", "breaks": BREAKS}
LATE = {"name": "Late", "from": "14:00", "to": "22:00"}


def clock(time, days_ago=5):
    hour, minute = map(int, time.split(":"))
    return (now() - timedelta(days=days_ago)).replace(hour=hour, minute=minute, second=0, microsecond=0)


class Presses:
    def __init__(self, gateway, admin, line_id="line-1"):
        self.gateway, self.admin = gateway, admin
        self.place = {"company_id": admin.company_id, "site_id": "site-1", "line_id": line_id}

    async def declare(self, *machine_ids, ask_after=2 * MINUTE, reasons=REASONS):
        rules = DowntimeRules(
            machine_ids=machine_ids,
            ask_after=ask_after,
            reasons=reasons,
            operator_role="operator",
            supervisor_role="supervisor",
        )
        await self.gateway.emit(LineDeclared(**self.place, machines=[], downtime=rules))
        await self.report()

    def mode(self, at, mode, reason=None, machine="press-1"):
        return ModeEntered(**self.place, machine_id=machine, occurred_at=at, mode=mode, reason=reason)

    def counted(self, at, good, reject=0, cycle=1, machine="press-1"):
        return PartsCounted(
            **self.place, machine_id=machine, occurred_at=at, good=good, reject=reject, ideal_cycle_sec=cycle
        )

    def vornes_shift(self, days_ago=5, machine="press-1"):
        """47 minutes down, of which a quarter of an hour's stop over a break makes up none."""
        modes = [
            ("06:00", "running", None),
            ("07:00", "faulted", "Die jam"),
            ("07:30", "running", None),
            ("08:00", "idle", None),
            ("08:15", "running", None),
            ("09:00", "idle", None),
            ("09:02", "running", None),
            ("09:50", "changeover", None),
            ("10:35", "running", None),
            ("14:00", "unknown", None),
        ]
        return [
            *(self.mode(clock(time, days_ago), mode, reason, machine) for time, mode, reason in modes),
            self.counted(clock("09:30", days_ago), 9000, 400, machine=machine),
            self.counted(clock("14:00", days_ago), 9848, 23, machine=machine),
        ]

    async def report(self, path="", since=None, until_=None, account=None, **params):
        since, end = since or clock("06:00"), until_ or clock("14:00")
        params = {"siteId": "site-1", "since": since.isoformat(), "until": end.isoformat()} | params

        async def whole():
            report = await (account or self.admin).rows.get(f"/api/oee{path}", params=params)
            return report["whole"] and report

        return await until(whole)

    async def stops(self, since=None, until_=None):
        return (await self.report("/timeline", since, until_))["items"][0]["stops"]
