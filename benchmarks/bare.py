"""The yardstick: a FastAPI route that does nothing."""

from fastapi import FastAPI

app = FastAPI()


@app.get("/healthz")
async def nothing() -> dict[str, str]:
    return {"status": "ok"}
