"""A process of the binary, and the protocol that internal/cli/bridge describes.

The process ends when its standard input closes, and so with this interpreter, however that ends.
"""

import contextlib
import io
import json
import os
import struct
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import covey_binary
from covey._messages import CoveyError, Messages

_LENGTH = struct.Struct("<I")
_FRAME = struct.Struct("<cI")
_END = _LENGTH.pack(0)
_MAX_CHUNK = 1 << 30
_PIPE_BYTES = 1 << 20
_PATIENCE = 15  # seconds; the binary gives its work 10 to end


class Sink(io.RawIOBase):
    """A file whose content becomes one message."""

    def __init__(self, pipe: io.FileIO, cancelled: threading.Event) -> None:
        self._pipe, self._cancelled = pipe, cancelled

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if self._cancelled.is_set():
            raise BrokenPipeError
        view = memoryview(data)
        for start in range(0, len(view), _MAX_CHUNK):
            chunk = view[start : start + _MAX_CHUNK]
            _write(self._pipe, _LENGTH.pack(len(chunk)))
            _write(self._pipe, chunk)
        return len(view)


# Bytes are written before the reply is read, so the binary must need them all before it says much.
# A function runs on a thread of its own.
Input = bytes | Callable[[Sink], None]


@dataclass
class Reply:
    output: bytearray = field(default_factory=bytearray)
    model: bytearray = field(default_factory=bytearray)
    report: bytearray = field(default_factory=bytearray)
    notes: list[str] = field(default_factory=list)


class Process:
    """Answers one request at a time. After any failure but a refusal it has stopped."""

    def __init__(self, threads: int | None = None) -> None:
        # In a group of its own, Ctrl-C reaches it only through this interpreter.
        if sys.platform == "win32":
            apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        else:
            apart: dict[str, Any] = {"process_group": 0}
        flags = [] if threads is None else [f"--threads={threads}"]
        self._child = subprocess.Popen(
            [covey_binary.PATH, "python", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            **apart,
        )
        self._requests = cast(io.FileIO, self._child.stdin)
        self._replies = io.BufferedReader(cast(io.FileIO, self._child.stdout), 1 << 16)
        self._cancelled = threading.Event()
        self._sender: threading.Thread | None = None
        self._fault: BaseException | None = None
        self._end = weakref.finalize(self, _end, self._child)
        self._busy = False
        _started.add(self)

    @property
    def ready(self) -> bool:
        """Whether it is alive, and no request was cut short."""
        return not self._busy and self._end.alive and self._child.poll() is None

    def call(
        self, request: Mapping[str, Any], inputs: Mapping[str, Input], quiet: bool = False
    ) -> Reply:
        messages = Messages(quiet)
        try:
            self._busy = True
            self._send([json.dumps({**request, "inputs": list(inputs)}).encode(), *inputs.values()])
            reply, refusal = self._receive(messages)
            if self._sender:
                if refusal is not None:  # and the rest of the input is of no use
                    raise refusal
                self._sender.join()
                self._sender = None
            self._busy = False
        except BaseException:
            self.stop()
            raise
        finally:
            messages.remove_bar()
        if refusal is not None:
            raise refusal
        return reply

    def _send(self, inputs: list[Input]) -> None:
        whole = [data for data in inputs if isinstance(data, bytes) and 0 < len(data) <= _MAX_CHUNK]
        if len(whole) == len(inputs):
            parts = [part for data in whole for part in (_LENGTH.pack(len(data)), data, _END)]
            with contextlib.suppress(OSError):  # the reply tells that the process has ended
                _write(self._requests, b"".join(parts))
            return
        _widen(self._requests)
        sender = threading.Thread(target=self._stream, args=(inputs,), name="covey", daemon=True)
        sender.start()
        self._sender = sender

    def _stream(self, inputs: list[Input]) -> None:
        try:
            for data in inputs:
                sink = Sink(self._requests, self._cancelled)
                if isinstance(data, bytes):
                    sink.write(data)
                else:
                    data(sink)
                _write(self._requests, _END)
        except BaseException as fault:
            self._fault = fault
            self._requests.close()

    def _receive(self, messages: Messages) -> tuple[Reply, CoveyError | None]:
        reply = Reply(notes=messages.notes)
        while True:
            kind, length = _FRAME.unpack(self._read(_FRAME.size))
            payload = self._read(length)
            match kind:
                case b"o":
                    reply.output += payload
                case b"d":
                    return reply, None
                case b"e":
                    return reply, CoveyError(payload.decode(errors="replace"))
                case b"m":
                    reply.model += payload
                case b"h":
                    reply.report += payload
                case b"n":
                    messages.note(payload.decode(errors="replace"))
                case b"w":
                    messages.warn(payload.decode(errors="replace"))
                case b"p":
                    messages.progress(payload)

    def _read(self, length: int) -> bytes:
        data = self._replies.read(length)
        if len(data) == length:
            return data
        self.stop()
        if self._fault and not isinstance(self._fault, OSError):
            raise self._fault
        raise CoveyError(f"Covey's process ended early, with the status {self._child.returncode}")

    def stop(self) -> None:
        """Interrupt any work, and wait for the process to end."""
        self._cancelled.set()
        self._replies.raw.close()
        if self._sender:  # the pipe must not be closed under it
            if sys.platform != "win32":
                self._child.terminate()
            self._sender.join(_PATIENCE)
            if self._sender.is_alive():
                self._child.kill()
                self._sender.join()
            self._sender = None
        self._end()

    def _disown(self) -> None:
        """In a forked child, leave the process to the parent."""
        self._end.detach()
        self._requests.close()
        self._replies.raw.close()
        self._child.returncode = 0


@contextlib.contextmanager
def running(threads: int | None = None) -> Iterator[Process]:
    """Give a new process, which has the current folder and environment, and then stop it."""
    process = Process(threads)
    try:
        yield process
    finally:
        process.stop()


def _write(pipe: io.FileIO, data: bytes | memoryview) -> None:
    view = memoryview(data)
    while view:
        view = view[pipe.write(view) :]


def _widen(pipe: io.FileIO) -> None:
    """Let much data pass with few switches between the processes."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):  # the user's share of pipe memory is used up
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _end(child: "subprocess.Popen[bytes]") -> None:
    for pipe in (child.stdout, child.stdin):
        cast(io.FileIO, pipe).close()
    try:
        child.wait(_PATIENCE)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


_started: "weakref.WeakSet[Process]" = weakref.WeakSet()


def _disown_all() -> None:
    for process in list(_started):
        process._disown()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_all)
