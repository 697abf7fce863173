"""A TCP relay on loopback that a test can cut, freeze or slow down, as a real link fails."""

import queue
import socket
import threading
import time
from contextlib import suppress


class Cable:
    """A fault strikes the connections that exist. Later ones get through, unless it is `unplugged`."""

    def __init__(self, port, round_trip_s=0):
        self._delay_s = round_trip_s / 2
        self._far_port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.sent_bytes = 0  # towards the device
        self._carried_bytes = 0
        self.bytes_per_s = None
        self.unplugged = False
        self.struck_at = None
        self._due = None
        self._sockets = []
        self._frozen = set()
        self._closed = threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._sockets.append(self._listener)
        self.cut()
        for end in self._sockets:
            end.close()

    def cut(self):
        self.struck_at = time.monotonic()
        for end in list(self._sockets):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def freeze(self):
        """Nothing passes any more, and neither end is told."""
        self.struck_at = time.monotonic()
        self._frozen.update(self._sockets)

    def after(self, size_bytes, fault):
        """Strike once this much more has passed, either way."""
        self._due = (self._carried_bytes + size_bytes, fault)

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                if self.unplugged:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._far_port))
                self._sockets += [near, far]
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    sink = _Delayed(sink, self._delay_s) if self._delay_s else sink
                    threading.Thread(target=self._relay, args=(source, sink, source is near), daemon=True).start()

    def _relay(self, source, sink, outward):
        with suppress(OSError):
            while (content := source.recv(1 << 16)) and source not in self._frozen:
                sink.sendall(content)
                self._count(len(content), outward)
        if source in self._frozen:
            self._closed.wait()
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def _count(self, size_bytes, outward):
        self.sent_bytes += size_bytes * outward
        self._carried_bytes += size_bytes
        if self.bytes_per_s:
            time.sleep(size_bytes / self.bytes_per_s)
        if self._due and self._carried_bytes >= self._due[0]:
            fault, self._due = self._due[1], None
            fault()


class _Delayed:
    """A socket's sending side, on which everything arrives late but no slower."""

    def __init__(self, sink, delay_s):
        self._delay_s, self._due = delay_s, queue.SimpleQueue()
        threading.Thread(target=self._deliver, args=(sink,), daemon=True).start()

    def sendall(self, content):
        self._due.put((time.monotonic() + self._delay_s, content))

    def shutdown(self, _):
        self.sendall(b"")

    def _deliver(self, sink):
        with suppress(OSError):
            while (item := self._due.get())[1]:
                time.sleep(max(0, item[0] - time.monotonic()))
                sink.sendall(item[1])
            sink.shutdown(socket.SHUT_WR)
