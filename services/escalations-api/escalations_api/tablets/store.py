"""The SQL for tablets. A device proves which tablet it is with a secret, of which only the hash is stored."""

import re
import secrets
from datetime import timedelta
from typing import Any

from sqlalchemy import Select, func, select, update

from escalations_api.tablets.models import Tablet
from floorline_runtime import audit
from floorline_runtime.db.database import Database, Queries, Tx
from floorline_runtime.identity import passwords
from floorline_runtime.identity.caller import Caller
from floorline_runtime.identity.tables import tablets, users
from floorline_runtime.identity.tokens import hash_of
from floorline_runtime.problems import NotFound

CODE_LIFETIME = timedelta(hours=1)

_WITH_OPERATOR = select(tablets, users.c.name.label("operator")).outerjoin_from(
    tablets, users, users.c.id == tablets.c.operator_id
)


def tablets_of(company_id: str) -> Select[*tuple[Any, ...]]:
    return _WITH_OPERATOR.where(tablets.c.company_id == company_id)


async def read(db: Queries, company_id: str, tablet_id: str) -> Tablet:
    tablet = await db.first(Tablet, tablets_of(company_id).where(tablets.c.id == tablet_id))
    if tablet is None:
        raise NotFound(f"There is no tablet {tablet_id}.")
    return tablet


async def find_by_secret(db: Queries, secret: str) -> Tablet | None:
    if not secret:
        return None
    return await db.first(Tablet, _WITH_OPERATOR.where(tablets.c.secret_hash == hash_of(secret)))


async def issue_code(tx: Tx, tablet_id: str) -> str:
    """Replaces any earlier code. It has too many bits to be guessed, so attempts need no throttle."""
    code = passwords.generate()
    pending = {"code_hash": _hash_of_code(code), "code_expires_at": func.now() + CODE_LIFETIME}
    await tx.execute(update(tablets).where(tablets.c.id == tablet_id).values(pending))
    return code


async def redeem_code(db: Database, code: str) -> str | None:
    """Returns the device's secret. A device that was this tablet before loses its secret and its session."""
    secret = secrets.token_urlsafe(32)
    redeem = (
        update(tablets)
        .where(tablets.c.code_hash == _hash_of_code(code), tablets.c.code_expires_at > func.now())
        .values(code_hash=None, code_expires_at=None, secret_hash=hash_of(secret), enrolled_at=func.now())
        .returning(*tablets.c["id", "company_id", "name"])
    )
    async with db.transaction() as tx:
        if not (tablet := await tx.row(redeem)):
            return None
        await tx.execute("DELETE FROM tokens WHERE tablet_id = $1", tablet["id"])
        by = Caller.without_account(tablet["company_id"], tablet["name"])
        await audit.record(tx, by, "tablet.enrolled", tablet["id"])
    return secret


def _hash_of_code(code: str) -> bytes:
    return hash_of(re.sub(r"[^a-z0-9]", "", code.lower()))
