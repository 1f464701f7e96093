"""Gives the new Tryton database a company, a product and a user for Floorline, and prints that user's key.

install.sh runs it with Tryton's own Python.
"""

from trytond.pool import Pool
from trytond.transaction import Transaction


def seed(pool):
    def create(model, **fields):
        [record] = pool.get(model).create([fields])
        return record.id

    id_of = pool.get("ir.model.data").get_id
    currency = create("currency.currency", name="Dollar", code="USD", symbol="$")
    company = create("company.company", party=create("party.party", name="Plant"), currency=currency)
    template = create(
        "product.template",
        name="Bracket",
        code="BRACKET",
        type="goods",
        producible=True,
        default_uom=id_of("product", "uom_unit"),
    )
    create("product.product", template=template)
    groups = [id_of("stock", "group_stock"), id_of("production", "group_production")]
    user = create(
        "res.user",
        name="Floorline",
        login="floorline",
        groups=[("add", groups)],
        companies=[("add", [company])],
        company=company,
    )
    return pool.get("res.user.application")(create("res.user.application", user=user, application="rest")).key


if __name__ == "__main__":
    pool = Pool("plant")
    pool.init()
    with Transaction().start("plant", 0, _lock_tables=["ir_sequence"]):
        print(seed(pool))
