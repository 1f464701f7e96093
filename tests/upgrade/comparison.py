"""Compares an API's answer with the one that the release gave."""


def comparable(path, answer):
    """The answer without what a restart of the release itself could change."""
    if path.startswith("/api/trace/units/"):  # the release gives steps of the same moment in any order
        return answer | {
            "steps": sorted(answer["steps"], key=lambda s: (s["at"], s["kind"], s.get("rowId", "")))
        }
    if path == "/api/routes":  # a line's new leader may save a running route again
        routes = answer["items"]
        return {
            "items": [each | {"updatedAt": None} if each["status"] == "running" else each for each in routes]
        }
    return answer


def with_intended_changes(service, recorded):
    """A recorded answer as it should be today: in line-gateway's, the reject U5 has no next station."""
    if isinstance(recorded, list):
        return [with_intended_changes(service, each) for each in recorded]
    if not isinstance(recorded, dict) or service != "line-gateway":
        return recorded
    if recorded.get("unitId") == "U5" and "nextStation" in recorded:
        return recorded | {"nextStation": None}
    return {name: with_intended_changes(service, value) for name, value in recorded.items()}


def differences(recorded, today, place):
    """Each recorded value that today's answer lacks or has changed. New fields are allowed."""
    if isinstance(recorded, dict) and isinstance(today, dict):
        for name, value in recorded.items():
            if name in today:
                yield from differences(value, today[name], f"{place}.{name}")
            else:
                yield f"{place}.{name} is missing"
    elif isinstance(recorded, list) and isinstance(today, list) and len(recorded) == len(today):
        for index, pair in enumerate(zip(recorded, today, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif repr(recorded) != repr(today):  # `==` would take 1.50 for 1.5, and true for 1
        yield f"{place} was {recorded!r}, and is {today!r}"


def list_differences(recorded, today, place):
    """The same for a list of records, which may also have gained some since the release stopped."""
    if all("id" in record for record in recorded):
        ids = {record["id"] for record in recorded}
        today = [record for record in today if record["id"] in ids]
        if lost := ids - {record["id"] for record in today}:
            return [f"{place} lacks {sorted(lost)}"]
    return differences(recorded, today, place)
