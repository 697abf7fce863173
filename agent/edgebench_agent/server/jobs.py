"""A job on its way through one worker: its files are found, the worker starts, loads the model and runs it."""

import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from edgebench_agent.server import cores, page_cache
from edgebench_agent.server.call import Call
from edgebench_agent.server.errors import JobFailed, Refusal
from edgebench_agent.server.workers import Worker
from edgebench_agent.wire import agent_pb2 as pb
from edgebench_agent.worker.messages import Message

MAX_THREADS = 1024


class Job:
    """Making one checks the request and starts nothing."""

    worker: Worker

    def __init__(self, call: Call, request: pb.Job, *, timed: bool = True) -> None:
        _check(request)
        self.call, self.request = call, request
        self.on_cpu = request.backend.endswith("-cpu")
        self.used = pb.Used(threads=request.threads or 1)
        self.engine_folder = ""
        self._runner = _find_runner(call, request)
        self._store = store = call.device.store
        blobs = [request.model, *request.companions.values(), *request.timing_sample.blobs]
        call.cleanup.enter_context(store.using(blobs))
        if not all(store.has(blob) for blob in blobs):
            raise JobFailed(pb.Failure.BLOB_MISSING, "The model or its input is missing from the device, or damaged.")
        self._model = store.path(request.model)
        self._companions = {name: store.path(blob) for name, blob in request.companions.items()}
        if self._companions:
            self._gather(copy=False)
        ranked = cores.rank_cores(call.device.sensors.root, cores.allowed_cores())
        choose = cores.best_cores if timed and self.on_cpu else cores.big_cores
        self.cores = choose(ranked, self.used.threads)

    @property
    def files(self) -> list[Path]:
        return [self._model, *self._companions.values()]

    def use_own_copy(self) -> None:
        """A file cannot leave the page cache while another worker maps it."""
        if sum(file.stat().st_size for file in self.files) < self._store.free_bytes():
            with suppress(OSError):
                self._gather(copy=True)

    def start(self) -> None:
        """Return at once, so that several workers can import their runtimes side by side."""
        self.worker = self.call.start_worker(self._runner, self.request.backend)

    def await_start(self) -> int | None:
        """Return the peak memory of the runtime alone."""
        answer = self.receive("importing its runtime")[0]
        self.used.runtime, self.used.runtime_version = answer["runtime"], answer["runtime_version"]
        peak_bytes: int | None = answer["runtime_peak_bytes"]
        return peak_bytes

    def set_page_cache(self, cold: bool) -> bool:
        """Return whether the next load is really cold. One that is not is fully warm."""
        files = self.files + (list(Path(self.engine_folder).glob("*.engine")) if self.engine_folder else [])
        try:
            if cold and all(page_cache.evict(file) for file in files):
                return True
            for file in files:
                page_cache.warm(file)
        except FileNotFoundError:
            raise JobFailed(pb.Failure.BLOB_MISSING, "The model was evicted from the device by another run.") from None
        return False

    def load(self, *, profiled: bool = False, doing: str = "loading the model", extra_s: float = 0) -> Message:
        scratch = self.call.cleanup.enter_context(self._store.scratch()) if profiled else ""
        self.worker.send(
            command="load",
            model=str(self._model),
            precision=self.request.precision,
            threads=self.used.threads,
            cores=self.cores,
            feeds=[_as_fields(feed) for feed in self.request.feeds],
            timing_sample=[str(self._store.path(blob)) for blob in self.request.timing_sample.blobs],
            delegate_library=self._runner.delegate_library,
            delegate_options=dict(self._runner.delegate_options),
            engine_folder=self.engine_folder,
            profile_folder=str(scratch),
        )
        answer = self.receive(doing, extra_s)[0]
        self.used.cores[:] = answer.pop("cores")
        return answer

    def first(self, doing: str = "running the model for the first time", extra_s: float = 0) -> int:
        self.worker.send(command="first")
        first_ns: int = self.receive(doing, extra_s)[0]["first_ns"]
        return first_ns

    def ask(self, command: str, doing: str, extra_s: float = 0, **arguments: Any) -> tuple[Message, list[bytes]]:
        self.worker.send(command=command, **arguments)
        return self.receive(doing, extra_s)

    def inspect(self) -> Message:
        """Complete `used`, and return the worker's figures of memory since its first call."""
        answer = self.ask("inspect", "reporting on itself")[0]
        self.used.MergeFrom(pb.Used(**answer.pop("used")))
        return answer

    def receive(self, doing: str, extra_s: float = 0) -> tuple[Message, list[bytes]]:
        try:
            return self.worker.receive(doing, extra_s, lambda waited_s: self._beat(doing, waited_s))
        except JobFailed as failed:
            self.worker.close()
            # Its place in the store means nothing to the user.
            failed.failure.message = failed.failure.message.replace(str(self._model), "the model file")
            raise

    def _beat(self, doing: str, waited_s: float) -> None:
        self.call.send(activity=f"{doing}, {waited_s:.0f} s")

    def _gather(self, *, copy: bool) -> None:
        """Put the model in a folder with its external data, under the names that it uses."""
        folder = self.call.cleanup.enter_context(self._store.scratch())
        sources = {self.request.model: self._model, **self._companions}
        for name, source in sources.items():
            try:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                if copy:
                    shutil.copyfile(source, folder / name)
                else:
                    (folder / name).symlink_to(source)  # Android allows no hard links.
            except (FileExistsError, NotADirectoryError):
                raise Refusal(f"the model's data file {name!r} clashes with another") from None
        self._model = folder / self.request.model
        self._companions = {name: folder / name for name in self._companions}


def _find_runner(call: Call, request: pb.Job) -> pb.Runner:
    runners = call.device.runners
    if (name := request.runner or next(iter(runners), "")) not in runners:
        raise JobFailed(pb.Failure.NO_RUNTIME, f"The agent has no interpreter named {name!r}. Add the device again.")
    return runners[name]


def _check(request: pb.Job) -> None:
    if not request.feeds or len(request.feeds) != len(request.timing_sample.blobs):
        raise Refusal("a job needs one sample for each of its inputs, and at least one input")
    if request.threads > MAX_THREADS:
        raise Refusal(f"{request.threads} threads are more than the {MAX_THREADS} allowed")
    for name in request.companions:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
            raise Refusal(f"the model's data file {name!r} lies outside its folder")


def _as_fields(feed: pb.InputFeed) -> Message:
    fields = {field.name: list(value) if field.is_repeated else value for field, value in feed.ListFields()}
    return {"name": "", "shape": [], **fields}
