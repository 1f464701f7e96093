"""Puts the dashboard together, for the service's app.py."""

from fastapi import APIRouter

from escalations_api.accounts.departures import Departures
from escalations_api.accounts.throttle import RESET_AFTER
from escalations_api.dashboard import assets, pages, proxy, sign_on_routes, tablet_routes
from escalations_api.dashboard.rendering import Renderer
from escalations_api.dashboard.sessions import Sessions
from escalations_api.dashboard.sign_in import PasswordAuthenticator
from escalations_api.escalations.outages import OutageMonitor
from escalations_api.settings import EscalationsSettings
from escalations_api.sign_on.accounts import SignOnAccounts
from escalations_api.sign_on.oidc_client import OidcClient
from escalations_api.tables import sign_in_tries
from escalations_api.tablets.badge_sign_in import BadgeAuthenticator
from escalations_api.tablets.operators import TabletOperators
from floorline_contracts.base import duration
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.runtime import Runtime


def wire_dashboard(
    runtime: Runtime,
    settings: EscalationsSettings,
    departures: Departures,
    operators: TabletOperators,
    badges: BadgeAuthenticator,
    outages: OutageMonitor,
    oidc: OidcClient,
    sign_on_accounts: SignOnAccounts,
) -> list[APIRouter]:
    sessions = Sessions(runtime.db, runtime.tokens, duration(settings.session_idle), departures, operators)
    authenticator = PasswordAuthenticator(runtime.db, runtime.vault)
    runtime.retention.prune(sign_in_tries.c.last_at, RESET_AFTER)
    # These addresses come from the settings and never from a user, so loopback is no risk.
    outbound = runtime.workers.add_resource(Outbound(allow_loopback=True))
    urls = {
        "outbox-sender": settings.outbox_sender_url,
        "hook-runner": settings.hook_runner_url,
        "webhook-dispatcher": settings.webhook_dispatcher_url,
        "line-gateway": settings.line_gateway_url,
    }
    if settings.demo_url:
        urls[proxy.DEMO] = settings.demo_url
    version = assets.version_of(assets.FOLDER)
    render = Renderer(version)
    return [
        pages.routes(runtime.db, sessions, authenticator, render, demo=proxy.DEMO in urls),
        tablet_routes.routes(runtime.db, sessions, badges, outages, render),
        sign_on_routes.routes(runtime.db, sessions, oidc, sign_on_accounts, render),
        assets.routes(version),
        proxy.routes(sessions, outbound, urls),
    ]
