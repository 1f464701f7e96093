"""The endpoints under /api/sign-on."""

from fastapi import APIRouter

from escalations_api.accounts.store import lock_accounts
from escalations_api.domain.id_tokens import ProviderError
from escalations_api.sign_on import store
from escalations_api.sign_on.accounts import SignOnAccounts
from escalations_api.sign_on.models import NewSignOn, SignOn, SignOnCheck
from escalations_api.sign_on.oidc_client import OidcClient
from floorline_runtime import audit
from floorline_runtime.db.database import Database, Queries, Tx
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.preconditions import IfUnchanged
from floorline_runtime.http.routing import api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE, compare_secret
from floorline_runtime.problems import Invalid, NotFound
from floorline_runtime.vault import Vault


async def _read(db: Queries, company_id: str) -> SignOn:
    if provider := await store.read(db, company_id):
        return provider
    raise NotFound("Single sign-on is not set up. Save it with PUT /api/sign-on.", code="sign-on-not-set-up")


async def _sealed_secret(tx: Tx, vault: Vault, stored: SignOn | None, body: NewSignOn) -> tuple[bytes, bool]:
    """The ciphertext to store, and whether the secret is new.

    A stored secret is kept only for the same client, so that it cannot be sent to another provider.
    """
    given = body.client_secret.get_secret_value() if body.client_secret else None
    is_same_client = stored and (stored.issuer, stored.client_id) == (body.issuer, body.client_id)
    kept = vault.open(stored.sealed_client_secret) if stored and is_same_client else None
    compare_secret("clientSecret", kept, given)
    if stored and is_same_client and given in (None, kept):
        return await vault.reseal(tx, stored.sealed_client_secret), False
    if given is None:
        raise Invalid("clientSecret: is required for a new issuer or clientId.", field="clientSecret")
    return await vault.seal(tx, given), True


def routes(db: Database, vault: Vault, oidc: OidcClient, accounts: SignOnAccounts) -> APIRouter:
    api = api_router("Single sign-on")

    @api.get("/api/sign-on")
    async def read_sign_on(caller: Admin) -> SignOn:
        """The company's OpenID provider, without the client's secret."""
        return await _read(db, caller.company_id)

    @api.put("/api/sign-on", openapi_extra=SETUP_CHANGE)
    async def save_sign_on(caller: Admin, body: NewSignOn, preconditions: IfUnchanged) -> SignOn:
        """A change to `groups` applies at once, by the groups that each person had at their last sign-in."""
        try:
            oidc.check_url(body.issuer)
        except ValueError as error:
            raise Invalid(f"issuer: {error}", field="issuer") from None
        shown = body.model_dump(exclude={"client_secret"})
        columns = body.model_dump(by_alias=False, exclude={"client_secret"}) | {"groups": shown["groups"]}
        async with db.transaction() as tx:
            await lock_accounts(tx, caller.company_id)
            stored = await store.read(tx, caller.company_id)
            preconditions.check(stored)
            columns["sealed_client_secret"], is_new_secret = await _sealed_secret(tx, vault, stored, body)
            saved = await store.save(tx, caller.company_id, columns)
            if stored is None or saved.etag != stored.etag:
                changes = shown | {"clientSecretChanged": is_new_secret}
                await audit.record(tx, caller, "sign-on.saved", "sign-on", changes)
                await accounts.apply_set_up(tx, caller, saved)
        return saved

    @api.delete("/api/sign-on", status_code=204, openapi_extra=SETUP_CHANGE)
    async def remove_sign_on(caller: Admin, preconditions: IfUnchanged) -> None:
        """The provider's people are signed out, and their accounts stay with no roles."""
        async with db.transaction() as tx:
            await lock_accounts(tx, caller.company_id)
            preconditions.check(await _read(tx, caller.company_id))
            await store.remove(tx, caller.company_id)
            await audit.record(tx, caller, "sign-on.removed", "sign-on")
            await accounts.apply_set_up(tx, caller, None)

    @api.post("/api/sign-on/check")
    async def check_sign_on(caller: Admin) -> SignOnCheck:
        """Reads the provider's discovery document and keys, and tries the client's secret."""
        try:
            await oidc.check(await _read(db, caller.company_id))
        except ProviderError as error:
            return SignOnCheck(ok=False, problems=[str(error)])
        return SignOnCheck(ok=True, problems=[])

    return api
