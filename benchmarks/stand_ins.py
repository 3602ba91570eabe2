"""Servers to measure against.

usage: python -m benchmarks.stand_ins forward PORT UPSTREAM   (Calibrant's server and client, doing nothing else)
       python -m benchmarks.stand_ins slow PORT REPLY_FILE    (an upstream that takes 250 ms)
"""

import asyncio
import sys
from pathlib import Path

import uvicorn

from calibrant.settings import UpstreamSettings
from calibrant.upstream.client import Upstream


def main(kind, port, source):
    upstream, reply = (
        (Upstream(UpstreamSettings(upstream=source)), b"") if kind == "forward" else (None, Path(source).read_bytes())
    )

    async def app(scope, receive, send):
        body = (await receive())["body"]
        body = (
            (await upstream.send("POST", scope["path"], [], body)).body
            if upstream
            else await asyncio.sleep(0.25, reply)
        )
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % len(body))]})
        await send({"type": "http.response.body", "body": body})

    uvicorn.run(app, port=int(port), lifespan="off", log_level="error", proxy_headers=False, interface="asgi3")


if __name__ == "__main__":
    main(*sys.argv[1:])
