"""The Go programs that compare.py talks to, a line of JSON at a time."""

import json
import os
import select
import subprocess
from functools import partial
from typing import Any

Message = dict[str, Any]

# OpenMP binds this process to one core, which a program started later must not inherit.
ALL_CORES = partial(os.sched_setaffinity, 0, os.sched_getaffinity(0)) if hasattr(os, "sched_setaffinity") else None


class Failure(Exception):
    """A side could not do what was asked."""


class Server:
    """A program that is started again if it dies or hangs, so that one row cannot lose the others."""

    def __init__(self, name: str, command: list[str], settings: dict[str, str], patience: float) -> None:
        self.name, self.command, self.settings, self.patience = name, command, settings, patience
        self.greeting: Message = {}
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=os.environ | self.settings, preexec_fn=ALL_CORES
        )
        self.greeted = False

    def greet(self) -> Message:
        if not self.greeted:
            self.greeting, self.greeted = self.receive(), True
        return self.greeting

    def send(self, **request: Any) -> None:
        if "prepare" in request and self.process.poll() is not None:
            self.start()
        assert self.process.stdin
        if "error" not in self.greet() and self.process.poll() is None:
            self.process.stdin.write(json.dumps(request).encode() + b"\n")

    def receive(self) -> Message:
        assert self.process.stdout
        line = b""
        while not line.endswith(b"\n"):
            ready = select.select([self.process.stdout], [], [], self.patience)[0]
            if not (part := self.process.stdout.read(1 << 16) if ready else b""):
                self.process.kill()
                self.process.wait()
                return {"error": f"{self.name} {'has stopped' if ready else 'did not answer'}"}
            line += part
        reply: Message = json.loads(line)
        return reply

    def time(self, calls: int, **choice: Any) -> float:
        """Return the seconds for one call, and keep the amount of work in it if that is a limit."""
        self.send(calls=calls, **choice)
        reply = self.receive()
        if "error" in reply:
            raise Failure(reply["error"])
        self.amount = float(reply.get("amount", 0))
        return float(reply["seconds"])
