"""Every kind of set-up record."""

from floorline_cli.plant_files.kind import Kind
from floorline_cli.plant_files.kinds import erp, lines, people, scripts, webhooks

#: In the order of saving: each after what it needs, and the ERP after the rules and hooks that guard it.
#: Removals go in the opposite order.
KINDS: tuple[Kind, ...] = (
    people.Sites(),
    people.People(),
    people.SingleSignOn(),
    people.Tablets(),
    scripts.ScriptSecrets(),
    scripts.AllowedHosts(),
    scripts.EmailTemplates(),
    scripts.Scripts(),
    scripts.Hooks(),
    erp.Workcenters(),
    erp.Plex(),
    erp.ErpScript(),
    webhooks.Entities(),
    webhooks.Webhooks(),
    lines.TrustedCertificates(),
    lines.Lines(),
    lines.PlcPasswords(),
)
