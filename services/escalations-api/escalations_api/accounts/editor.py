"""Adds and changes people's accounts, for a single call and for an import alike."""

from escalations_api.accounts import badges, store
from escalations_api.accounts.departures import Departures
from escalations_api.accounts.models import NewUser, User, UserChange
from escalations_api.domain.badges import BadgeHasher
from floorline_runtime import audit
from floorline_runtime.db.database import Tx
from floorline_runtime.identity import setup
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict


def check_is_local(user: User) -> None:
    """Any other way in would go on working after the provider had shut the person out."""
    if user.single_sign_on:
        raise Conflict(
            f"{user.name} uses single sign-on, so their groups give their roles, and they can have no"
            " password, badge or token. Add a local account for those.",
            code="sign-on-account",
        )


class AccountEditor:
    """Each method needs `store.lock_accounts`. The caller hashes a password before it takes that lock."""

    def __init__(self, departures: Departures, hasher: BadgeHasher) -> None:
        self._departures = departures
        self._hasher = hasher

    async def create(self, tx: Tx, caller: Caller, body: NewUser, password_hash: str | None = None) -> User:
        user_id = await setup.create_user(
            tx,
            caller.company_id,
            body.name,
            body.roles,
            full_name=body.full_name,
            password_hash=password_hash,
        )
        await store.change(tx, user_id, {"email": body.email, "language": body.language})
        await badges.assign(tx, self._hasher, caller.company_id, user_id, body.badge)
        user = await store.read(tx, caller.company_id, user_id)
        given = {"name": user.name, "roles": user.roles} | ({"badge": "given"} if body.badge else {})
        await audit.record(tx, caller, "user.created", user_id, given)
        return user

    async def change(
        self, tx: Tx, caller: Caller, user: User, body: UserChange, password_hash: str | None = None
    ) -> User:
        fields = {name: getattr(body, name) for name in body.model_fields_set - {"password", "badge"}}
        audit_detail = body.model_dump(exclude_unset=True, exclude={"password", "badge"})
        if body.roles is not None:
            fields["roles"] = audit_detail["roles"] = [grant.as_written() for grant in body.roles]
        if "password" in body.model_fields_set:
            fields["password_hash"] = password_hash
            audit_detail["password"] = "changed" if body.password else "removed"
        if body.password or body.badge or fields.get("roles", user.roles) != user.roles:
            check_is_local(user)
        if fields:
            await store.change(tx, user.id, fields)
        if "badge" in body.model_fields_set:
            await badges.assign(tx, self._hasher, caller.company_id, user.id, body.badge)
            audit_detail["badge"] = "changed" if body.badge else "removed"
        if audit_detail:
            await audit.record(tx, caller, "user.changed", user.id, audit_detail)
        if "password" in audit_detail:
            await store.end_sessions(tx, user.id)
        if body.disabled:
            await self._departures.close_account(tx, await store.read_caller(tx, user.id))
        elif body.roles is not None:
            await self._departures.apply_new_roles(tx, await store.read_caller(tx, user.id))
        return await store.read(tx, caller.company_id, user.id)
