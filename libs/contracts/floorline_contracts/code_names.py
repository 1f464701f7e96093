"""What people read in place of Floorline's codes. Any other code is a user's own, and is shown as it is."""

from floorline_contracts.phrases import phrase

#: Descriptions have this in place of the code `unreadable-result`.
UNKNOWN_RESULT = "the result is not known"

CODE_NAMES = {
    # Why units stopped, or left their route
    "jam": phrase("jam"),
    "incomplete-handshake": phrase("never came"),
    "carrier-mismatch": phrase("wrong carrier"),
    "unreadable-id": phrase("unreadable id"),
    "dispatch-refused": phrase("job refused"),
    "withdrawn": phrase("job withdrawn"),
    "no-reply": phrase("no reply"),
    "software-unsupported": phrase("software not allowed"),
    "handoff-timeout": phrase("took too long"),
    "route-cancelled": phrase("route cancelled"),
    "sender-rejected": phrase("rejected"),
    "counted-reject": phrase("rejected by the machine"),
    "unreadable-result": phrase("result could not be read"),
    UNKNOWN_RESULT: phrase("the result is not known"),
    # Decisions
    "accept": phrase("it is good"),
    "retry": phrase("retry"),
    "rework": phrase("rework"),
    "manual": phrase("manual"),
    "scrap": phrase("scrap"),
    "use": phrase("use"),
    "booked": phrase("booked"),
    "not-booked": phrase("not booked"),
    # An escalation's status and history
    "pending": phrase("pending"),
    "parked": phrase("raised"),
    "claimed": phrase("claimed"),
    "released": phrase("released"),
    "reassigned": phrase("reassigned"),
    "amended": phrase("amended"),
    "escalated": phrase("escalated"),
    "item-added": phrase("item added"),
    "carried-out": phrase("carried out"),
    "not-carried-out": phrase("not carried out"),
    "resolved": phrase("resolved"),
    "cancelled": phrase("cancelled"),
    "expired": phrase("expired"),
    # A machine's modes, and its alarms' levels
    "idle": phrase("idle"),
    "running": phrase("running"),
    "changeover": phrase("changeover"),
    "faulted": phrase("fault"),
    "emergency-stop": phrase("emergency stop"),
    "maintenance": phrase("maintenance"),
    "unknown": phrase("unknown"),
    "info": phrase("info"),
    "warning": phrase("warning"),
    "critical": phrase("critical"),
    "emergency": phrase("emergency"),
    # What a hold can wait for
    "line-gateway": phrase("the lines"),
    "outbox-sender": phrase("the link to the ERP"),
    "production-log": phrase("the production log"),
    # Writes, hook runs and deliveries
    "status": phrase("status"),
    "production": phrase("production"),
    "failed": phrase("failed"),
    "stopped": phrase("stopped"),
    "given_up": phrase("given up"),
}
