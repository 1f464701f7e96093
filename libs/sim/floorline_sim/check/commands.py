"""Checks of commands and state that never make the machine move."""

import asyncio
from datetime import timedelta

from floorline_contracts import exact_json, mqtt
from floorline_contracts.base import new_id, now
from floorline_sim.check.probe import Probe, ProtocolViolation

CLOCK_TOLERANCE_SEC = 5


def _harmless_command(probe: Probe, **changes: object) -> mqtt.Command:
    """A command that the machine must accept, and that has no effect."""
    if not probe.takes_jobs:
        return probe.command("report-state", **changes)
    return probe.command("cancel", {"jobId": new_id("check"), "units": ["CHECK-1"]}, **changes)


def _fenced_command(probe: Probe, **changes: object) -> mqtt.Command:
    """A command with no effect whose `bootId` and `term` count, which those of `report-state` do not."""
    if not probe.takes_jobs:
        return probe.command("ack-alarm", {"alarmId": new_id("check")}, **changes)
    return _harmless_command(probe, **changes)


async def request_state(probe: Probe, **changes: object) -> mqtt.Online:
    since = len(probe.states)
    await probe.expect("accepted", probe.command("report-state", **changes))
    if not await probe.until(lambda: len(probe.states) > since) or not probe.online:
        raise ProtocolViolation("It accepted report-state, but no state followed.")
    return probe.online


async def retains_state(probe: Probe) -> None:
    since = len(probe.messages)
    await probe.subscribe("state")  # the broker answers each subscription with what it has retained
    if not await probe.until(lambda: any(message.retained for message in probe.messages[since:])):
        raise ProtocolViolation("The broker holds no state for it. Publish the state with the retain flag.")


async def reports_state(probe: Probe) -> None:
    await request_state(probe)


async def keeps_time(probe: Probe) -> None:
    requested_at = now()
    clock = (await request_state(probe)).at
    skew_sec = max(requested_at - clock, clock - now()).total_seconds()
    if skew_sec > CLOCK_TOLERANCE_SEC:
        raise ProtocolViolation(
            f"Its clock is {skew_sec:.0f} s from this computer's, so expiry cannot work. Use NTP, and UTC."
        )


async def accepts_unknown_cancel(probe: Probe) -> None:
    await probe.expect(
        "accepted",
        _harmless_command(probe),
        f"If it has seen a term above {probe.term}, restart it and check again.",
    )


async def ignores_unknown_fields(probe: Probe) -> None:
    command = _harmless_command(probe)
    payload = exact_json.dumps({**command.model_dump(), "addedInALaterVersion": {"a": [1]}})
    await probe.expect("accepted", command, "The command had one field more than usual.", payload)


async def refuses_unknown_op(probe: Probe) -> None:
    await probe.expect("refused", probe.command("no-such-op"))


async def refuses_expired(probe: Probe) -> None:
    command = _harmless_command(probe, expires_at=now() - timedelta(seconds=30))
    await probe.expect("refused", command, "Its expiresAt was 30 s ago.")


async def refuses_other_boot(probe: Probe) -> None:
    await probe.expect(
        "refused", _fenced_command(probe, boot_id="another-boot"), "Its bootId was not the machine's."
    )


async def refuses_lower_term(probe: Probe) -> None:
    command = _fenced_command(probe, term=probe.term - 1)
    await probe.expect(
        "refused", command, f"Its term was {command.term}, after commands of term {probe.term}."
    )


async def reports_state_for_any_boot_and_term(probe: Probe) -> None:
    await request_state(probe, boot_id="another-boot", term=probe.term - 1)


async def repeats_reply(probe: Probe) -> None:
    # Only a machine that remembers the cmdId accepts it again once it has expired.
    for life_sec in 1, 4, 16:
        command = _harmless_command(
            probe, expires_at=(await request_state(probe)).at + timedelta(seconds=life_sec)
        )
        first = await probe.ask(command)
        if first and first.status == "accepted":
            await asyncio.sleep(life_sec)
            await probe.expect("accepted", command, "It had accepted that cmdId before it expired.")
            return
    raise ProtocolViolation("It accepted no command that could then be repeated.")


async def answers_ack_alarm(probe: Probe) -> None:
    if not await probe.ask(probe.command("ack-alarm", {"alarmId": new_id("check")})):
        raise ProtocolViolation(
            "No reply came to an ack-alarm for an unknown alarm, so a gateway would ask for ever."
        )


async def survives_malformed_command(probe: Probe) -> None:
    await probe.publish("cmd", b"{not json")
    await probe.expect("accepted", probe.command("report-state"), "The message before it was not JSON.")


async def sends_state_unasked(probe: Probe, within_sec: float = mqtt.STATE_EVERY_SEC + 2) -> None:
    await request_state(probe)
    since = len(probe.states)
    if not await probe.until(lambda: len(probe.states) > since, within_sec):
        raise ProtocolViolation(
            f"No state came for {within_sec:g} s. Send it at least every {mqtt.STATE_EVERY_SEC} s."
        )


async def leaves_a_will(probe: Probe, within_sec: float = 180) -> None:
    boot_id = probe.states[-1].boot_id
    if not await probe.until(lambda: not probe.online, within_sec):
        raise ProtocolViolation(
            f'No will came in {within_sec:g} s. Set {{"online": false, "bootId": …}} on connecting.'
        )
    if probe.states[-1].boot_id != boot_id:
        raise ProtocolViolation(f"The will names boot {probe.states[-1].boot_id}, not {boot_id}.")
    await retains_state(probe)
    if probe.online:
        raise ProtocolViolation("The broker still holds its online state. Give the will the retain flag.")
