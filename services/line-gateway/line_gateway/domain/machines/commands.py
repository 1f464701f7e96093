"""Commands to machines: each is issued, and resent unchanged until it is answered or expires."""

from datetime import datetime, timedelta
from typing import cast, get_args

from pydantic import ValidationError

from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject, Model, Name, explain, new_id
from floorline_contracts.escalations import Escalation, ResolveEscalation
from floorline_contracts.exact_json import dumps
from floorline_contracts.phrases import phrase
from line_gateway.domain.routes import job_events, transitions
from line_gateway.domain.routes.progress import advance
from line_gateway.domain.routes.user_handoffs import InvalidEscalation, machine_for
from line_gateway.domain.state.line import LineState, MachineJob, OutgoingMessage
from line_gateway.domain.state.machine import CommandRequest, Halt, Machine, PendingCommand

COMMAND_ID_PREFIX = "cmd"
RESEND_EVERY = timedelta(seconds=2)
PROMPT_REPLY = timedelta(seconds=2)

_HALTS: dict[mqtt.Op, Halt | None] = {"pause": "paused", "stop": "stopped", "resume": None, "start": None}


class CommandMetadata(Model):
    """The metadata of a `machine-command` escalation."""

    machine_id: Name | None = None
    op: Name
    args: JsonObject | None = None


def issue(
    line: LineState, machine: Machine, op: mqtt.Op, args: JsonObject, request: CommandRequest | None = None
) -> PendingCommand:
    """Records and logs a command. `send_due` sends it."""
    expires_at = line.now + line.timeouts.command
    command = PendingCommand(
        op=op,
        args=args,
        boot_id=machine.boot_id,
        term=line.term,
        issued_at=line.now,
        expires_at=min(expires_at, request.expires_at) if request and request.expires_at else expires_at,
        escalation_key=request.escalation_key if request else None,
        correlation_id=request.correlation_id if request else None,
    )
    cmd_id = new_id(COMMAND_ID_PREFIX)
    machine.commands[cmd_id] = command
    line.changes.machines.add(machine.id)
    line.log_message(
        machine.id, "cmd", _encode(cmd_id, command).decode(), None if request else args.get("jobId")
    )
    return command


def is_pending(machine: Machine, op: mqtt.Op, **args: object) -> bool:
    return any(c.op == op and args.items() <= c.args.items() for c in machine.commands.values())


def withdraw(line: LineState, machine: Machine, op: mqtt.Op, **args: object) -> None:
    """Stops resending the gateway's own commands of this kind."""
    for cmd_id, command in list(machine.commands.items()):
        if command.op == op and args.items() <= command.args.items() and not command.escalation_key:
            _drop(line, machine, cmd_id)


def request_state(line: LineState, machine: Machine) -> None:
    if not is_pending(machine, "report-state"):
        issue(line, machine, "report-state", {})


def send_due(line: LineState, machine: Machine) -> None:
    """Sends the commands that are new or due a resend, oldest first.

    An earlier leader's commands are resent ahead of any that is due, because a machine refuses an old term
    once it has seen a newer one.
    """
    if not machine.commands:
        return
    sendable = {
        cmd_id: command
        for cmd_id, command in machine.commands.items()
        if line.now < command.expires_at and _should_send(line, machine, command)
    }
    due = {i for i in sendable if i not in line.sent_at or line.sent_at[i] + RESEND_EVERY <= line.now}
    for cmd_id, command in sendable.items():
        if cmd_id in due or (due and command.term < line.term):
            line.sent_at[cmd_id] = line.now
            line.changes.outgoing.append(OutgoingMessage(machine.id, "cmd", _encode(cmd_id, command)))


def _should_send(line: LineState, machine: Machine, command: PendingCommand) -> bool:
    if command.op == "dispatch":
        job = _job_of(line, machine, command)
        if line.holds and any(unit["unitId"] in line.holds for unit in command.args["units"]):
            return False
        return job is not None and job.hop.phase == "sent" and bool(job.hop.due)
    return not (command.escalation_key and line.may_have_ended(command.escalation_key, command.issued_at))


def _encode(cmd_id: str, command: PendingCommand) -> bytes:
    """Includes every field, even a null `bootId`, because a machine's parser may require them all."""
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


def _job_of(line: LineState, machine: Machine, command: PendingCommand) -> MachineJob | None:
    return None if command.escalation_key else line.active_jobs[machine.id].get(command.args.get("jobId", ""))


def _drop(line: LineState, machine: Machine, cmd_id: str) -> PendingCommand:
    line.sent_at.pop(cmd_id, None)
    line.changes.machines.add(machine.id)
    return machine.commands.pop(cmd_id)


def on_reply(line: LineState, machine: Machine, reply: mqtt.Reply) -> str | None:
    """Applies a reply. Returns the reason if it matches no command. A repeated reply is not an error."""
    if reply.cmd_id not in machine.commands:
        return (
            None
            if reply.cmd_id.startswith(f"{COMMAND_ID_PREFIX}_")
            else f"No command has the id {reply.cmd_id}."
        )
    command = _drop(line, machine, reply.cmd_id)
    if command.escalation_key:
        resolution = reply.model_dump(include={"status", "reason"}, exclude_none=True)
        _resolve(line, machine, command.escalation_key, command.correlation_id, resolution)
    if command.op == "report-state" and line.now - command.issued_at < PROMPT_REPLY:
        machine.prompt_reply_at = line.now
    if command.op in _HALTS and reply.status == "accepted":
        machine.halted = _HALTS[command.op]
    if command.op == "ack-alarm" and (alarm := machine.alarms.get(command.args["alarmId"])):
        alarm.ack_owed = False
    if job := _job_of(line, machine, command):
        _on_job_reply(line, job, command, reply)
        advance(line, job.route)
    return None


def _on_job_reply(line: LineState, job: MachineJob, command: PendingCommand, reply: mqtt.Reply) -> None:
    route, hop = job
    if command.op == "cancel" and reply.status == "accepted":
        for unit_id in command.args["units"]:
            if hop.units[unit_id].cancel:
                hop.units[unit_id].cancel = "accepted"
    elif command.op == "cancel":
        hop.cancel_after = line.now + RESEND_EVERY
    elif hop.phase == "sent" and reply.status == "accepted":
        job_events.mark_accepted(line, route, hop)
    elif hop.phase == "sent":
        transitions.end_job(line, route, hop)
        transitions.stop_before(line, route, hop, hop.due, "dispatch-refused", reply.reason)


def expire(line: LineState, machine: Machine) -> None:
    """Ends the commands that got no reply in time, and the requests that could not be sent in time."""
    for cmd_id in [cmd_id for cmd_id, c in machine.commands.items() if c.expires_at <= line.now]:
        command = _drop(line, machine, cmd_id)
        if command.escalation_key:
            _resolve(line, machine, command.escalation_key, command.correlation_id, {"status": "no-reply"})
        job = _job_of(line, machine, command)
        if job and command.op == "dispatch" and job.hop.phase == "sent":
            transitions.stop_before(line, job.route, job.hop, job.hop.due, "no-reply")
            advance(line, job.route)
    for request in [request for request in machine.requests if _deadline(line, request) <= line.now]:
        machine.requests.remove(request)
        line.changes.machines.add(machine.id)
        reason = phrase("{machine} could not be reached, so the command was never sent.", machine=machine.id)
        _resolve(
            line,
            machine,
            request.escalation_key,
            request.correlation_id,
            {"status": "no-reply", "reason": reason},
        )


def _deadline(line: LineState, request: CommandRequest) -> datetime:
    return max(request.received_at, line.led_since) + line.timeouts.command


def _resolve(
    line: LineState, machine: Machine, escalation: str, correlation_id: str | None, resolution: JsonObject
) -> None:
    line.emit(ResolveEscalation, correlation_id, key=escalation, by=machine.id, resolution=resolution)


def on_escalation_created(line: LineState, escalation: Escalation) -> None:
    """Queues the command that a `machine-command` asks for, or raises `InvalidEscalation`."""
    try:
        metadata = CommandMetadata.model_validate(escalation.metadata)
    except ValidationError as error:
        raise InvalidEscalation(f"metadata.{explain(error)}") from None
    machine = line.machines[machine_for(line.file, escalation.role, metadata.machine_id).machine_id]
    allowed = [op for op in get_args(mqtt.Op) if op not in ("dispatch", "verdict")]
    if metadata.op not in allowed:
        raise InvalidEscalation(
            f"metadata.op: {metadata.op} is not one of {', '.join(allowed)}. A job takes a handoff row."
        )
    args = metadata.args or {}
    try:
        mqtt.ARGS[metadata.op].model_validate(args)
    except ValidationError as error:
        raise InvalidEscalation(f"metadata.args.{explain(error)}") from None
    if metadata.op == "cancel" and args["jobId"] in line.active_jobs[machine.id]:
        raise InvalidEscalation(
            f"The job {args['jobId']} belongs to a handoff row. Cancel that row, or its route."
        )
    machine.requests.append(
        CommandRequest(
            escalation_key=escalation.key,
            correlation_id=escalation.correlation_id,
            op=cast(mqtt.Op, metadata.op),
            args=args,
            created_at=escalation.created_at,
            received_at=line.now,
            expires_at=escalation.expires_at,
        )
    )
    line.changes.machines.add(machine.id)


def issue_requested(line: LineState, machine: Machine) -> None:
    """Issues the queued requests. All but `report-state` need the machine's boot id to be known."""
    for request in list(machine.requests):
        if (machine.boot_id or request.op == "report-state") and not line.may_have_ended(
            request.escalation_key, request.created_at
        ):
            machine.requests.remove(request)
            issue(line, machine, request.op, request.args, request)


def on_escalation_ended(line: LineState, key: str) -> None:
    """Drops the command of a `machine-command` that has ended, so that it is not sent again."""
    for machine in line.machines.values():
        for request in [request for request in machine.requests if request.escalation_key == key]:
            machine.requests.remove(request)
            line.changes.machines.add(machine.id)
        for cmd_id in [
            cmd_id for cmd_id, command in machine.commands.items() if command.escalation_key == key
        ]:
            _drop(line, machine, cmd_id)
