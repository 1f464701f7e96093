"""The five services, by the names that commands, stack.json and Compose use."""

from enum import StrEnum


class ServiceName(StrEnum):
    ESCALATIONS_API = "escalations-api"
    OUTBOX_SENDER = "outbox-sender"
    HOOK_RUNNER = "hook-runner"
    WEBHOOK_DISPATCHER = "webhook-dispatcher"
    LINE_GATEWAY = "line-gateway"

    @property
    def package(self) -> str:
        return self.name.lower()
