"""Badge authentication, with throttling for each tablet.

Only different wrong badges count, so one worn or unknown badge cannot lock a station. A right badge does not
reset the count, or its holder could guess for ever. Scans on an unlocked tablet are counted separately,
since labels that look like badges are among them.
"""

from dataclasses import dataclass

from escalations_api.accounts import badges, throttle
from escalations_api.domain.badges import BadgeHasher, shape_of
from escalations_api.tablets.models import Tablet
from escalations_api.tablets.operators import TabletOperators, lock_tablet
from escalations_api.trace.units import look_up
from floorline_contracts.phrases import phrase
from floorline_runtime import access, audit
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.identity.caller import Caller
from floorline_runtime.identity.tokens import caller_of
from floorline_runtime.problems import Forbidden


@dataclass(frozen=True)
class BadgeAccepted:
    token: str | None  # None if the badge's holder is signed in already
    is_same_operator: bool


@dataclass(frozen=True)
class NotABadge:
    wait_sec: int = 0  # if above zero, the scan was not checked


class BadgeAuthenticator:
    def __init__(self, db: Database, hasher: BadgeHasher, operators: TabletOperators) -> None:
        self._db = db
        self._hasher = hasher
        self._operators = operators

    async def scan(self, tablet: Tablet, text: str, signed_in: Caller | None) -> BadgeAccepted | NotABadge:
        if shape_of(text) not in await badges.shapes_in_use(self._db, tablet.company_id):
            return NotABadge()
        if signed_in and await self._is_known_label(signed_in, text):
            return NotABadge()
        badge_hash = self._hasher.hash(tablet.company_id, text)
        throttle_key = f"{tablet.id} {'unlocked' if signed_in else 'locked'}"
        async with self._db.transaction() as tx:
            tablet = await lock_tablet(tx, tablet)  # also keeps parallel guesses from passing the throttle
            if seconds := await throttle.seconds_to_wait(tx, throttle_key):
                return NotABadge(seconds)
            user = await tx.row("SELECT * FROM users WHERE badge_hash = $1", badge_hash)
            if user is None:
                await _count_failure(tx, tablet, throttle_key, badge_hash, is_locked=not signed_in)
                return NotABadge()
            if user["disabled"]:
                raise Forbidden(phrase("This badge is turned off. Ask an admin."), code="badge-refused")
            person = caller_of(user, by_badge=True)
            if not access.to_see_work(person).covers(tablet.site_id, tablet.line_id):
                raise Forbidden(
                    phrase("This badge has no floor role on this line. Use your password, or ask an admin."),
                    code="badge-refused",
                )
            is_same_operator = tablet.operator_id == person.user_id
            if is_same_operator and signed_in == person:
                return BadgeAccepted(None, is_same_operator)
            token = await self._operators.sign_in(tx, tablet, person, by_badge=True)
            return BadgeAccepted(token, is_same_operator)

    async def _is_known_label(self, caller: Caller, text: str) -> bool:
        found = await look_up(self._db, caller, text)
        return bool(found.units or found.carried or found.lot or found.package or found.holds)


async def _count_failure(tx: Tx, tablet: Tablet, key: str, badge_hash: bytes, *, is_locked: bool) -> None:
    if not await throttle.is_first_sight(tx, f"{key} {badge_hash.hex()}"):
        return
    await throttle.begin_attempt(tx, key)
    if is_locked and (seconds := await throttle.seconds_to_wait(tx, key)):
        by = Caller.without_account(tablet.company_id, tablet.name)
        await audit.record(tx, by, "tablet.throttled", tablet.id, {"waitSec": seconds})
