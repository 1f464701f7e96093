"""A command's life: issued, sent again unchanged, then answered or outlived."""

from datetime import datetime, timedelta
from typing import cast, get_args

from pydantic import ValidationError

from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject, Model, Name, explain, new_id
from floorline_contracts.escalations import Escalation, ResolveEscalation
from floorline_contracts.exact_json import dumps
from line_gateway.domain.routes import job_events, transitions
from line_gateway.domain.routes.progress import advance
from line_gateway.domain.routes.user_handoffs import Unfit, machine_for
from line_gateway.domain.state.line import Floor, Job, Send
from line_gateway.domain.state.machine import Machine, Pending, Request

PREFIX = "cmd"
RESEND_EVERY = timedelta(seconds=2)
PROMPT = timedelta(seconds=2)


class CommandRow(Model):
    machine_id: Name | None = None
    op: Name
    args: JsonObject | None = None


def issue(
    floor: Floor, machine: Machine, op: mqtt.Op, args: JsonObject, request: Request | None = None
) -> Pending:
    expires_at = floor.now + floor.patience.command
    command = Pending(
        op=op,
        args=args,
        boot_id=machine.boot_id,
        term=floor.term,
        issued_at=floor.now,
        expires_at=min(expires_at, request.expires_at) if request and request.expires_at else expires_at,
        row=request.row if request else None,
        correlation_id=request.correlation_id if request else None,
    )
    cmd_id = new_id(PREFIX)
    machine.commands[cmd_id] = command
    floor.out.machines.add(machine.id)
    floor.log(machine.id, "cmd", _encode(cmd_id, command).decode(), None if request else args.get("jobId"))
    return command


def is_pending(machine: Machine, op: mqtt.Op, **args: object) -> bool:
    return any(c.op == op and args.items() <= c.args.items() for c in machine.commands.values())


def ask_for_state(floor: Floor, machine: Machine) -> None:
    if not is_pending(machine, "report-state"):
        issue(floor, machine, "report-state", {})


def send_due(floor: Floor, machine: Machine) -> None:
    """Oldest first. A predecessor's commands go ahead of each of ours, whose term would get them refused."""
    wanted = {
        cmd_id: command
        for cmd_id, command in machine.commands.items()
        if floor.now < command.expires_at and _is_still_wanted(floor, machine, command)
    }
    due = {i for i in wanted if i not in floor.sent_at or floor.sent_at[i] + RESEND_EVERY <= floor.now}
    for cmd_id, command in wanted.items():
        if cmd_id in due or (due and command.term < floor.term):
            floor.sent_at[cmd_id] = floor.now
            floor.out.sends.append(Send(machine.id, "cmd", _encode(cmd_id, command)))


def _is_still_wanted(floor: Floor, machine: Machine, command: Pending) -> bool:
    if command.op == "dispatch":
        job = _job_of(floor, machine, command)
        return job is not None and job.hop.phase == "sent" and bool(job.hop.due)
    return not (command.row and floor.may_have_ended(command.row, command.issued_at))


def _encode(cmd_id: str, command: Pending) -> bytes:
    """Every field is there, even a `bootId` that is not known yet: a machine may count on that."""
    return dumps(
        mqtt.Command(
            cmd_id=cmd_id,
            op=command.op,
            args=command.args,
            expires_at=command.expires_at,
            boot_id=command.boot_id,
            term=command.term,
        )
    )


def _job_of(floor: Floor, machine: Machine, command: Pending) -> Job | None:
    return None if command.row else floor.places[machine.id].get(command.args.get("jobId", ""))


def _drop(floor: Floor, machine: Machine, cmd_id: str) -> Pending:
    floor.sent_at.pop(cmd_id, None)
    floor.out.machines.add(machine.id)
    return machine.commands.pop(cmd_id)


def on_reply(floor: Floor, machine: Machine, reply: mqtt.Reply) -> str | None:
    """Gives the reason if it matches nothing. A second reply to one of our commands is as it should be."""
    if reply.cmd_id not in machine.commands:
        return None if reply.cmd_id.startswith(f"{PREFIX}_") else f"No command has the id {reply.cmd_id}."
    command = _drop(floor, machine, reply.cmd_id)
    if command.row:
        resolution = reply.model_dump(include={"status", "reason"}, exclude_none=True)
        _resolve(floor, machine, command.row, command.correlation_id, resolution)
    if command.op == "report-state" and floor.now - command.issued_at < PROMPT:
        machine.prompt_at = floor.now
    if command.op == "ack-alarm" and (alarm := machine.alarms.get(command.args["alarmId"])):
        alarm.ack_owed = False
    if job := _job_of(floor, machine, command):
        _on_job_reply(floor, job, command, reply)
        advance(floor, job.route)
    return None


def _on_job_reply(floor: Floor, job: Job, command: Pending, reply: mqtt.Reply) -> None:
    route, hop = job
    if command.op == "cancel" and reply.status == "accepted":
        for unit_id in command.args["units"]:
            if hop.parts[unit_id].cancel:
                hop.parts[unit_id].cancel = "accepted"
    elif command.op == "cancel":
        hop.cancel_after = floor.now + RESEND_EVERY
    elif hop.phase == "sent" and reply.status == "accepted":
        job_events.accepted(floor, route, hop)
    elif hop.phase == "sent":
        transitions.end_job(floor, route, hop)
        transitions.fail(floor, route, hop, hop.due, "dispatch-refused", reply.reason)


def expire(floor: Floor, machine: Machine) -> None:
    for cmd_id in [cmd_id for cmd_id, c in machine.commands.items() if c.expires_at <= floor.now]:
        command = _drop(floor, machine, cmd_id)
        if command.row:
            _resolve(floor, machine, command.row, command.correlation_id, {"status": "no-reply"})
        job = _job_of(floor, machine, command)
        if job and command.op == "dispatch" and job.hop.phase == "sent":
            transitions.fail(floor, job.route, job.hop, job.hop.due, "no-reply")
            advance(floor, job.route)
    for request in [request for request in machine.requests if _deadline(floor, request) <= floor.now]:
        machine.requests.remove(request)
        floor.out.machines.add(machine.id)
        reason = f"{machine.id} could not be reached, so the command was never sent."
        _resolve(
            floor, machine, request.row, request.correlation_id, {"status": "no-reply", "reason": reason}
        )


def _deadline(floor: Floor, request: Request) -> datetime:
    return max(request.taken_at, floor.led_since) + floor.patience.command


def _resolve(
    floor: Floor, machine: Machine, row: str, correlation_id: str | None, answer: JsonObject
) -> None:
    floor.emit(ResolveEscalation, correlation_id, key=row, by=machine.id, resolution=answer)


def take(floor: Floor, row: Escalation) -> None:
    """Raises `Unfit`."""
    try:
        asked = CommandRow.model_validate(row.metadata)
    except ValidationError as error:
        raise Unfit(f"metadata.{explain(error)}") from None
    machine = floor.machines[machine_for(floor.line, row.role, asked.machine_id).machine_id]
    allowed = [op for op in get_args(mqtt.Op) if op != "dispatch"]
    if asked.op not in allowed:
        raise Unfit(f"metadata.op: {asked.op} is not one of {', '.join(allowed)}. A job takes a handoff row.")
    args = asked.args or {}
    try:
        mqtt.ARGS[asked.op].model_validate(args)
    except ValidationError as error:
        raise Unfit(f"metadata.args.{explain(error)}") from None
    if asked.op == "cancel" and args["jobId"] in floor.places[machine.id]:
        raise Unfit(f"The job {args['jobId']} belongs to a handoff row. Cancel that row, or its route.")
    machine.requests.append(
        Request(
            row=row.key,
            correlation_id=row.correlation_id,
            op=cast(mqtt.Op, asked.op),
            args=args,
            parked_at=row.created_at,
            taken_at=floor.now,
            expires_at=row.expires_at,
        )
    )
    floor.out.machines.add(machine.id)


def issue_requested(floor: Floor, machine: Machine) -> None:
    for request in list(machine.requests):
        if (machine.boot_id or request.op == "report-state") and not floor.may_have_ended(
            request.row, request.parked_at
        ):
            machine.requests.remove(request)
            issue(floor, machine, request.op, request.args, request)


def on_row_ended(floor: Floor, key: str) -> None:
    """Nobody wants the command any more, so it is not sent again."""
    for machine in floor.machines.values():
        for request in [request for request in machine.requests if request.row == key]:
            machine.requests.remove(request)
            floor.out.machines.add(machine.id)
        for cmd_id in [cmd_id for cmd_id, command in machine.commands.items() if command.row == key]:
            _drop(floor, machine, cmd_id)
