"""The endpoints under /api/email-templates and /api/emails."""

from fastapi import APIRouter
from sqlalchemy import func, select, update

from floorline_contracts.base import Slug
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, Paging, matching, page
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.preconditions import IfUnchanged
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE
from floorline_runtime.problems import Conflict
from hook_runner.config import config_transaction
from hook_runner.domain.config import Template
from hook_runner.domain.email import Email
from hook_runner.mail.models import EmailFilter, NewTemplate
from hook_runner.mail.sender import MailSender
from hook_runner.mail.store import records
from hook_runner.records import CompanyRecords
from hook_runner.tables import email_templates, emails
from hook_runner.usage import refuse_if_named


def template_routes(db: Database) -> APIRouter:
    api = api_router("Email templates")
    templates = CompanyRecords("email template", email_templates, Template)

    @api.put("/api/email-templates/{name}", openapi_extra=SETUP_CHANGE)
    async def save_template(
        caller: Admin, name: Slug, body: NewTemplate, preconditions: IfUnchanged
    ) -> Template:
        """Scripts send it with `email.sendWithTemplate(name, data, {to})`, to fill in each `{{field}}`."""
        async with config_transaction(db, caller.company_id) as tx:
            preconditions.check(await templates.find(tx, caller.company_id, name))
            return await templates.put(tx, caller, name, dict(body), audited={"subject": body.subject})

    @api.get("/api/email-templates")
    async def list_templates(caller: Admin, paging: InQuery[Paging]) -> Page[Template]:
        """By name."""
        return await templates.page_by_name(db, caller.company_id, paging)

    @api.get("/api/email-templates/{name}")
    async def read_template(caller: Admin, name: Slug) -> Template:
        return await templates.read(db, caller.company_id, name)

    @api.delete("/api/email-templates/{name}", openapi_extra=SETUP_CHANGE)
    async def remove_template(caller: Admin, name: Slug, preconditions: IfUnchanged) -> Template:
        """Refused while the script of an enabled hook, or of the ERP connection, names it."""
        async with config_transaction(db, caller.company_id) as tx:
            preconditions.check(await templates.read(tx, caller.company_id, name))
            removed = await templates.remove(tx, caller, name)
            await refuse_if_named(tx, caller.company_id, "template", name, read_by="sendWithTemplate")
            return removed

    return api


def email_routes(db: Database, sender: MailSender) -> APIRouter:
    api = api_router("Emails")

    @api.get("/api/emails")
    async def list_emails(caller: Admin, filters: InQuery[EmailFilter]) -> Page[Email]:
        """The mail that scripts have sent. `result` says why one is still queued, or has failed."""
        query = select(emails).where(
            records.owned_by(caller.company_id),
            *matching((emails.c.state, filters.state), (emails.c.execution_id, filters.execution_id)),
        )
        return await page(db, Email, query, filters)

    @api.get("/api/emails/{email_id}")
    async def read_email(caller: Admin, email_id: str) -> Email:
        return await records.read(db, caller.company_id, email_id)

    @api.post("/api/emails/{email_id}/retry")
    async def retry_email(caller: Admin, email_id: str) -> Email:
        """Tries a failed or waiting email now, for those who have not had it."""
        async with db.transaction() as tx:
            await records.read(tx, caller.company_id, email_id)
            email = await tx.first(
                Email,
                update(emails)
                .where(records.owned_by(caller.company_id, email_id), emails.c.state != "sent")
                .values(state="queued", next_attempt_at=func.now(), result=f"Queued again by {caller.name}.")
                .returning(emails),
            )
            if email is None:
                raise Conflict("This email has been sent already.", code="wrong-state")
            await records.audit(tx, caller, "retried", email, {})
        sender.wake(caller.company_id)
        return email

    @api.delete("/api/emails/{email_id}")
    async def remove_email(caller: Admin, email_id: str) -> Email:
        """One that is still queued is not sent, unless it is leaving at this moment."""
        async with db.transaction() as tx:
            email = await records.remove(tx, caller, email_id)
            await sender.close_alerts(tx, caller.company_id, email.undelivered)
        return email

    return api
