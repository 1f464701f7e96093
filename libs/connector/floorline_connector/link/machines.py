"""Turns an assignment into the machines that a `Connector` serves."""

import functools

from floorline_connector.drivers.base import DriverOptions
from floorline_connector.link.settings import LinkSettings
from floorline_connector.served_machine import MqttLogin, ServedMachine
from floorline_contracts.connector_link import Assignment, SourceSecrets
from floorline_contracts.plc_addresses import parse_broker

# TLS contexts compare by identity, and a machine is restarted if anything about it differs.
_shared_tls_context = functools.lru_cache(1)(LinkSettings.tls_context)


def driver_options(settings: LinkSettings, secrets: SourceSecrets) -> DriverOptions:
    return DriverOptions(
        allow_loopback=settings.allow_loopback,
        own=settings.own,
        password=secrets.password,
        trusted_fingerprints=frozenset(secrets.trusted_fingerprints),
        certificate_folder=settings.state_folder,
    )


def served_machines(settings: LinkSettings, assignment: Assignment) -> list[ServedMachine]:
    broker = parse_broker(settings.mqtt_url or assignment.broker.url)
    tls = _shared_tls_context(settings, assignment.broker.ca) if broker.scheme == "mqtts" else None
    return [
        ServedMachine(
            spec=machine.spec,
            login=MqttLogin(
                host=broker.host,
                port=broker.port,
                topic=machine.topic,
                username=settings.mqtt_username or machine.username,
                password=settings.mqtt_password if settings.mqtt_username else machine.password,
                tls=tls,
            ),
            options=driver_options(settings, machine.secrets),
            term=machine.term,
        )
        for machine in assignment.machines
    ]
