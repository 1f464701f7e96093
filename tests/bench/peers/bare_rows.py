"""Rows on bare FastAPI and asyncpg: one statement a call, with no tokens, history or events."""

import json
import os
from contextlib import asynccontextmanager
from datetime import datetime

import asyncpg
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel, Json

TABLE = """
CREATE TABLE bare_rows (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key text UNIQUE,
    role text NOT NULL,
    type text NOT NULL,
    description text,
    metadata jsonb NOT NULL,
    status text NOT NULL DEFAULT 'pending',
    claimed_until timestamptz,
    resolution jsonb,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON bare_rows (role, id) WHERE status = 'pending';
"""


class NewRow(BaseModel):
    key: str | None = None
    role: str
    type: str
    description: str | None = None
    metadata: dict = {}


class Answer(BaseModel):
    resolution: dict


class Row(NewRow):
    id: int
    metadata: Json
    status: str
    claimed_until: datetime | None
    resolution: Json | None
    created_at: datetime


@asynccontextmanager
async def lifespan(api):
    async with asyncpg.create_pool(os.environ["DATABASE_URL"]) as api.state.pool:
        await api.state.pool.execute(TABLE)
        yield


api = FastAPI(lifespan=lifespan)


async def one(statement, *values):
    if row := await api.state.pool.fetchrow(f"{statement} RETURNING *", *values):
        return dict(row)
    raise HTTPException(409)


@api.post("/api/escalations", status_code=201)
async def park(new: NewRow) -> Row:
    return await one(
        "INSERT INTO bare_rows (key, role, type, description, metadata) VALUES ($1, $2, $3, $4, $5)",
        *(new.key, new.role, new.type, new.description, json.dumps(new.metadata)),
    )


@api.post("/api/escalations/{row_id}/claim")
async def claim(row_id: int) -> Row:
    return await one(
        "UPDATE bare_rows SET claimed_until = now() + '30m'"
        " WHERE id = $1 AND status = 'pending' AND (claimed_until IS NULL OR claimed_until < now())",
        row_id,
    )


@api.post("/api/escalations/{row_id}/resolve")
async def resolve(row_id: int, answer: Answer) -> Row:
    return await one(
        "UPDATE bare_rows SET status = 'resolved', resolution = $2 WHERE id = $1 AND status = 'pending'",
        *(row_id, json.dumps(answer.resolution)),
    )
