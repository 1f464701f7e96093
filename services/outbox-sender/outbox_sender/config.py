"""A company's configuration for sending, which each replica keeps in a `ConfigCache`.

Every change to a company's workcenters, connection, pause or outage bumps its revision.
"""

from dataclasses import dataclass

from floorline_runtime.db.database import Tx
from outbox_sender.connectors import ConnectorFactory, read_stored_connection
from outbox_sender.domain.workcenter import Workcenter
from outbox_sender.erp.connector import ErpConnector

#: The companies for which nothing may be sent.
BLOCKED_COMPANIES = "SELECT company_id FROM pauses UNION ALL SELECT company_id FROM outages WHERE blocking"
_IS_BLOCKED = f"SELECT $1 IN ({BLOCKED_COMPANIES})"


@dataclass(frozen=True)
class SendingConfig:
    revision: int
    blocked: bool  # by a pause or an outage
    erp: ErpConnector | None
    workcenters: dict[str, Workcenter]


async def load_config(
    connectors: ConnectorFactory, tx: Tx, company_id: str, revision: int, _previous: SendingConfig | None
) -> SendingConfig:
    blocked = await tx.value(_IS_BLOCKED, company_id)
    connection = await read_stored_connection(tx, company_id)
    workcenters = await tx.all(Workcenter, "SELECT * FROM workcenters WHERE company_id = $1", company_id)
    erp = connectors.get(connection, revision) if connection else None
    return SendingConfig(revision, blocked, erp, {workcenter.id: workcenter for workcenter in workcenters})
