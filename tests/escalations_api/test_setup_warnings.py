"""The rules that find missing and misspelt names in a company's set-up."""

from escalations_api.domain.setup_warnings import GrantHolder, PlantSetup
from floorline_contracts.setup_references import LineReferences
from floorline_runtime.identity.caller import Grant


def line(*roles, line_id="one", **workcenters):
    return LineReferences(site_id="north", line_id=line_id, roles=list(roles), workcenters=workcenters)


def warnings(*lines, **people):
    holders = [
        GrantHolder("person", name, list(map(Grant.model_validate, roles))) for name, roles in people.items()
    ]
    setup = PlantSetup(lines, {"Cutting": "north", "Paint": "south"}, ["east"], holders)
    return list(setup.warnings())


def codes(found):
    return [(each.name, each.code) for each in found]


def test_a_workcenter_must_exist_at_the_lines_site():
    found = warnings(line(a="Cutting", b="cutting", c="Welding", d="Paint"))
    assert [each.message for each in found] == [
        'b names the workcenter "cutting", which does not exist. Did you mean "Cutting"?',
        'c names the workcenter "Welding", which does not exist. Add it, or name another.',
        'd names the workcenter "Paint", which is at the site "south", unlike the line.',
    ]


def test_a_site_exists_through_a_line_a_workcenter_or_its_shifts():
    def at(site, line_id=None):
        return {"role": "packer", "siteId": site, "lineId": line_id}

    found = warnings(
        line(),
        fine=[at("north", "one"), at("south"), at("east")],
        ana=[at("North"), at("North", "one")],
        ben=[at("north", "two"), at("south", "one")],
    )
    assert codes(found) == [("ana", "unknown-site"), ("ben", "unknown-line"), ("ben", "unknown-line")]
    assert found[0].message == 'There is no site "North". Did you mean "north"?'


def test_a_role_is_compared_with_the_built_in_ones_then_the_lines_then_other_peoples():
    found = warnings(
        line("packer"),
        ana=["Admin", "welder"],
        ben=["packer", "Welder"],
        cy=["PACKER", "Welder", "painter"],
    )
    assert [(each.name, each.message.split(" only")[0]) for each in found] == [
        ("ana", 'The role "Admin" differs from "admin"'),
        ("ana", 'The role "welder" differs from "Welder"'),
        ("cy", 'The role "PACKER" differs from "packer"'),
    ]


def test_a_line_is_warned_of_a_role_that_is_spelt_otherwise_elsewhere():
    assert codes(warnings(line("Quality"))) == [("north/one", "role-case")]
    assert codes(warnings(line("packer"), line("Packer", line_id="two"))) == [("north/two", "role-case")]
    assert codes(warnings(line("Packer"), ana=["packer"])) == [
        ("north/one", "role-case"),
        ("ana", "role-case"),
    ]
    assert codes(warnings(line("quality"), ana=["Quality"])) == [("ana", "role-case")]
