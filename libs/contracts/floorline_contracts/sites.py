"""What other services need to know about a site."""

from floorline_contracts.bus import Event


class SiteDeclared(Event):
    """An admin has set or changed a site's time zone. A site for which none was set is on UTC."""

    type = "site.declared"
    subject = "sites"

    site_id: str
    time_zone: str  # an IANA name, such as `America/Detroit`
