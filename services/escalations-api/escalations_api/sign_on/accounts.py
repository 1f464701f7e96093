"""Just-in-time provisioning: makes an account at a person's first sign-in, and keeps its roles in step.

An account is found by its issuer and subject alone. Names and email addresses are the provider's to hand out,
so matching on them would let it claim a local account.
"""

from dataclasses import dataclass
from datetime import timedelta

from asyncpg import Record

from escalations_api.accounts import store as account_store
from escalations_api.accounts import throttle
from escalations_api.accounts.departures import Departures
from escalations_api.domain.sign_on_claims import SIGN_ON_ACTOR, ProviderIdentity, account_names
from escalations_api.sign_on import store
from escalations_api.sign_on.models import SignOn
from floorline_contracts.base import JsonObject
from floorline_contracts.phrases import phrase
from floorline_runtime import audit
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.identity import setup, tokens
from floorline_runtime.identity.caller import Caller, Grant

_MAX_AUDITED_GROUPS = 200

_ACCOUNT = "SELECT * FROM users WHERE company_id = $1 AND sign_on_issuer = $2 AND sign_on_subject = $3"
_ALL_ACCOUNTS = "SELECT * FROM users WHERE company_id = $1 AND sign_on_issuer IS NOT NULL ORDER BY id"
_IS_TAKEN = "SELECT true FROM users WHERE company_id = $1 AND lower(name) = lower($2) LIMIT 1"


@dataclass(frozen=True)
class SignOnRefused:
    reason: str


class SignOnAccounts:
    def __init__(self, db: Database, departures: Departures) -> None:
        self._db = db
        self._departures = departures

    async def sign_in(
        self, asked: SignOn, person: ProviderIdentity, language: str, lasts: timedelta
    ) -> tokens.IssuedToken | SignOnRefused:
        """Issues the session under the accounts' lock, so that it cannot outlive a change to the set-up."""
        by = Caller.without_account(asked.company_id, SIGN_ON_ACTOR)
        async with self._db.transaction() as tx:
            await account_store.lock_accounts(tx, asked.company_id)
            provider = await store.read(tx, asked.company_id)
            if provider is None or (provider.client, provider.groups_claim) != (
                asked.client,
                asked.groups_claim,
            ):
                return SignOnRefused(phrase("Single sign-on was changed meanwhile. Try again."))
            user = await tx.row(_ACCOUNT, provider.company_id, provider.issuer, person.subject)
            if user and user["disabled"]:
                return SignOnRefused(phrase("Your Floorline account is disabled. Ask an admin."))
            grants = provider.grants_for(person.groups)
            if user:
                await account_store.change(tx, user["id"], _details_of(person))
                await self._set_roles(tx, by, user, grants)
            if not grants:
                await _audit_refusal(tx, by, person)
                return SignOnRefused(phrase("None of your groups has a role in Floorline. Ask an admin."))
            user_id = user["id"] if user else await _create(tx, by, provider, person, grants, language)
            return await tokens.issue(tx, user_id, session=True, lasts=lasts)

    async def apply_set_up(self, tx: Tx, by: Caller, provider: SignOn | None) -> None:
        """Maps each account's last known groups again. Accounts from any other issuer lose their roles."""
        for user in await tx.rows(_ALL_ACCOUNTS, by.company_id):
            grants = []
            if provider and provider.issuer == user["sign_on_issuer"]:
                grants = provider.grants_for(user["sign_on_groups"])
            await self._set_roles(tx, by, user, grants)

    async def _set_roles(self, tx: Tx, by: Caller, user: Record, grants: list[Grant]) -> None:
        if tuple(grants) == tokens.caller_of(user).grants:
            return
        roles = [grant.as_written() for grant in grants]
        await account_store.change(tx, user["id"], {"roles": roles})
        await audit.record(tx, by, "user.changed", user["id"], {"roles": roles})
        person = await account_store.read_caller(tx, user["id"])
        if grants:
            await self._departures.apply_new_roles(tx, person)
        else:
            await account_store.end_sessions(tx, person.user_id)
            await self._departures.close_account(tx, person)


def _details_of(person: ProviderIdentity) -> JsonObject:
    """The columns that follow the provider. What it does not send stays as an admin has set it."""
    given = {"full_name": person.full_name, "email": person.email, "sign_on_groups": person.groups}
    return {column: value for column, value in given.items() if value is not None}


async def _create(
    tx: Tx, by: Caller, provider: SignOn, person: ProviderIdentity, grants: list[Grant], language: str
) -> str:
    for name in account_names(person.name):
        if not await tx.value(_IS_TAKEN, provider.company_id, name):
            break
    user_id = await setup.create_user(tx, provider.company_id, name, grants)
    key = {"sign_on_issuer": provider.issuer, "sign_on_subject": person.subject}
    await account_store.change(tx, user_id, key | _details_of(person) | {"language": language})
    roles = [grant.as_written() for grant in grants]
    await audit.record(tx, by, "user.created", user_id, {"name": name, "roles": roles})
    return user_id


async def _audit_refusal(tx: Tx, by: Caller, person: ProviderIdentity) -> None:
    """Shows an admin which groups the provider sent. A person who keeps trying is recorded once."""
    groups = person.groups[:_MAX_AUDITED_GROUPS]
    digest = tokens.hash_of(repr([by.company_id, person.subject, groups])).hex()
    if await throttle.is_first_sight(tx, f"sign-on {digest}"):
        await audit.record(tx, by, "sign-on.refused", person.name, {"groups": groups})
