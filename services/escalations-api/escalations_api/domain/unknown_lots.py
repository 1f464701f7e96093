"""The `unknown-lots` escalation, which asks what units consumed when their machine's report did not say."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from pydantic import ValidationError

from escalations_api.domain import facets
from escalations_api.domain.escalation import StoredEscalation
from floorline_contracts.base import Input, JsonObject, Name, Text, explain
from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType, Facet
from floorline_contracts.phrases import name_list, phrase
from floorline_runtime.problems import Invalid

_MAX_UNITS_IN_TEXT = 12
_NAME = {"type": "string", "minLength": 1, "maxLength": 200}
_MATERIAL = {
    "type": "object",
    "required": ["material", "lot"],
    "properties": {
        "material": {**_NAME, "title": phrase("Material")},
        "lot": {**_NAME, "title": phrase("Lot")},
    },
}
_FORM = {
    "type": "object",
    "properties": {
        "materials": {"type": "array", "title": phrase("Materials"), "items": _MATERIAL, "maxItems": 200},
        "noLots": {"type": "boolean", "title": phrase("No other lots were used")},
        "units": {"type": "array", "title": phrase("If not all, the units that this is for"), "items": _NAME},
        "note": {"type": "string", "title": phrase("Note")},
    },
}


class JobKey(NamedTuple):
    """The job that one such escalation is about. A part that is not known is empty."""

    site_id: str
    line_id: str
    station: str
    job_id: str

    def __str__(self) -> str:
        return "\t".join(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*text.split("\t", 3))

    @classmethod
    def of(cls, escalation: StoredEscalation) -> Self:
        names = (Facet.SITE_ID, Facet.LINE_ID, "machineId", Facet.JOB_ID)
        return cls(*(facets.text_of(escalation.metadata, name) or "" for name in names))


class LotsAnswer(Input):
    units: list[Name] = []
    materials: list[facets.StrictMaterial] = []
    no_lots: bool = False
    note: Text | None = None


def is_question(escalation: StoredEscalation) -> bool:
    return escalation.type == EscalationType.UNKNOWN_LOTS and escalation.creator_id is None


def question(job: JobKey, unit_ids: Sequence[str], role: str) -> NewEscalation:
    units = name_list(unit_ids, _MAX_UNITS_IN_TEXT)
    return NewEscalation(
        role=role,
        type=EscalationType.UNKNOWN_LOTS,
        description=phrase(
            "It is not known which lots {station} used for {units_list}. Give the lots, or say that there "
            "were none. Recalls are incomplete until then.",
            station=job.station,
            units_list=units,
        ),
        metadata={
            Facet.SITE_ID.value: job.site_id or None,
            Facet.LINE_ID.value: job.line_id or None,
            Facet.JOB_ID.value: job.job_id or None,
            Facet.UNITS.value: [{"unitId": unit_id} for unit_id in unit_ids],
            "machineId": job.station,
        },
        form_schema=_FORM,
    )


def read_answer(escalation: StoredEscalation, resolution: JsonObject) -> LotsAnswer:
    """Refuses one that leaves the lots unknown. The result lists its units, also if it is for all."""
    try:
        answer = LotsAnswer.model_validate(resolution, by_name=False)
    except ValidationError as error:
        raise Invalid(f"resolution.{explain(error)}", code="form-mismatch", field="resolution") from None
    if bool(answer.materials) == answer.no_lots:
        raise Invalid(
            phrase("Either give the lots that were used, or say that there were none."),
            code="form-mismatch",
            field="resolution.materials",
        )
    listed = facets.unit_ids_in(escalation.metadata)
    facets.check_listed(answer.units, listed, "resolution.units")
    return answer.model_copy(update={"units": list(dict.fromkeys(answer.units or listed))})
