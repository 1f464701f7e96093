"""An endpoint names who may call it in the type of its `caller`. An admin may call anything."""

from typing import Annotated, Any

from fastapi import Depends, Request

from floorline_runtime import access
from floorline_runtime.http.middleware import CALLER
from floorline_runtime.identity.caller import ADMIN, INTEGRATOR, Caller
from floorline_runtime.problems import Forbidden


def needs(*roles: str) -> Any:
    """Admits whoever has one of the roles company-wide. With no roles, it admits any valid token."""

    async def caller_with_role(request: Request) -> Caller:
        caller: Caller = request.scope[CALLER]
        if roles and not access.to_act_as(caller, *roles).covers():
            raise Forbidden(f"This needs the role {' or '.join(roles)}. Ask an admin to grant it.")
        return caller

    return Depends(caller_with_role)


Anyone = Annotated[Caller, needs()]
Admin = Annotated[Caller, needs(ADMIN)]
Integrator = Annotated[Caller, needs(INTEGRATOR)]
