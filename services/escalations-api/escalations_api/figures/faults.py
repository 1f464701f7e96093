"""Machines' faults, as stops in the figures."""

from datetime import timedelta

from sqlalchemy import Subquery, and_, case, exists, func, literal_column, or_, select, true

from escalations_api.domain.downtime import UNKNOWN
from escalations_api.log.machines import OBSERVATION_LASTS
from escalations_api.tables import machine_modes, machines, stops
from floorline_contracts.base import now
from floorline_contracts.mqtt import FAULT_MODES

#: A machine with a jam may report it both as a failed transfer and as a fault.
_SAME_STOP_WITHIN = timedelta(minutes=1)


def faults() -> Subquery:
    """One row for each time that a machine went into a fault, with the columns of `stops`."""
    fault, other = machine_modes.alias("fault"), machine_modes.alias("other")
    same_machine = and_(other.c.machine == fault.c.machine, other.c.mode != UNKNOWN)
    before = select(other.c.mode).where(same_machine, other.c.at < fault.c.at)
    mode_before = before.order_by(other.c.at.desc()).limit(1).scalar_subquery()
    after = select(other).where(same_machine, other.c.at >= fault.c.at).order_by(other.c.at).limit(1)
    explained = or_(other.c.hint.is_not(None), other.c.mode.not_in(FAULT_MODES))
    hint = after.with_only_columns(case((other.c.mode.in_(FAULT_MODES), other.c.hint))).where(explained)
    is_asked_about = exists().where(
        *(stops.c[name] == machines.c[name] for name in ("company_id", "site_id", "line_id")),
        stops.c.machine == machines.c.machine_id,
        stops.c.asked_at.between(fault.c.at - _SAME_STOP_WITHIN, fault.c.at + _SAME_STOP_WITHIN),
    )
    query = select(
        *machines.c["company_id", "site_id", "line_id"],
        machines.c.machine_id.label("machine"),
        fault.c.mode.label("cause"),
        hint.scalar_subquery().label("reason"),
        fault.c.at.label("asked_at"),
        is_asked_about.label("is_asked_about"),
        machines.c.id.label("machine_key"),
    )
    is_fault = fault.c.mode.in_([literal_column(f"'{mode}'") for mode in FAULT_MODES])  # for its index
    query = query.join_from(machines, fault, fault.c.machine == machines.c.id)
    return query.where(is_fault, func.coalesce(mode_before, "").not_in(FAULT_MODES)).subquery()


def standing_faults() -> Subquery:
    """The latest fault of each machine whose present mode is a fault."""
    own = select(machine_modes.c.mode).where(machine_modes.c.machine == machines.c.id)
    present_mode = own.order_by(machine_modes.c.at.desc()).limit(1).scalar_subquery()
    fault = faults()
    latest = select(*fault.c["machine", "cause", "reason"], fault.c.asked_at.label("since"))
    latest = latest.where(fault.c.machine_key == machines.c.id).order_by(fault.c.asked_at.desc())
    found = latest.limit(1).lateral()
    query = select(*machines.c["company_id", "site_id", "line_id"], found).join_from(machines, found, true())
    is_observed = machines.c.observed_until > now() - OBSERVATION_LASTS
    return query.where(present_mode.in_(FAULT_MODES), is_observed, machines.c.removed_at.is_(None)).subquery()
