"""People's badges, of which only a keyed hash and the shape are stored."""

from escalations_api.domain.badges import BadgeHasher, shape_of
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.http.setup_changes import is_dry_run, secret_findings
from floorline_runtime.problems import Conflict

# `now()` is the transaction's start, so the people whom a dry run has added do not count.
_HAS_EARLIER_BADGES = """
SELECT true FROM users WHERE company_id = $1 AND badge_hash IS NOT NULL AND created_at < now() LIMIT 1
"""


async def assign(tx: Tx, hasher: BadgeHasher, company_id: str, user_id: str, badge: str | None) -> None:
    """Gives, replaces or removes a badge, and ends the former one's sessions. Needs `store.lock_accounts`."""
    badge_hash, shape = (hasher.hash(company_id, badge), shape_of(badge)) if badge else (None, None)
    holder = await tx.value("SELECT name FROM users WHERE badge_hash = $1 AND id <> $2", badge_hash, user_id)
    if holder:
        raise Conflict(
            f"This is the badge of {holder}. Remove it from that account first.",
            code="badge-taken",
            field="badge",
        )
    is_guess = badge and is_dry_run() and await tx.value(_HAS_EARLIER_BADGES, company_id)
    is_changed = await tx.value(
        "UPDATE users SET badge_hash = $2, badge_shape = $3"
        " WHERE id = $1 AND badge_hash IS DISTINCT FROM $2 RETURNING true",
        *(user_id, badge_hash, shape),
    )
    if is_changed:
        secret_findings().changed.append("badge")
        if is_guess:
            secret_findings().unlike_others.append("badge")
        await tx.execute("DELETE FROM tokens WHERE user_id = $1 AND by_badge", user_id)


async def shapes_in_use(db: Queries, company_id: str) -> list[str]:
    """Disabled accounts count, so that their badges are not taken for labels."""
    return await db.values(
        "SELECT DISTINCT badge_shape FROM users WHERE company_id = $1 AND badge_shape IS NOT NULL", company_id
    )
