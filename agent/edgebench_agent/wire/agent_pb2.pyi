from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Nothing(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Launch(_message.Message):
    __slots__ = ("token", "store_folder", "store_cap_bytes", "runners", "sensors", "standing")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    STORE_FOLDER_FIELD_NUMBER: _ClassVar[int]
    STORE_CAP_BYTES_FIELD_NUMBER: _ClassVar[int]
    RUNNERS_FIELD_NUMBER: _ClassVar[int]
    SENSORS_FIELD_NUMBER: _ClassVar[int]
    STANDING_FIELD_NUMBER: _ClassVar[int]
    token: str
    store_folder: str
    store_cap_bytes: int
    runners: _containers.RepeatedCompositeFieldContainer[Runner]
    sensors: _containers.RepeatedScalarFieldContainer[str]
    standing: Standing
    def __init__(self, token: _Optional[str] = ..., store_folder: _Optional[str] = ..., store_cap_bytes: _Optional[int] = ..., runners: _Optional[_Iterable[_Union[Runner, _Mapping]]] = ..., sensors: _Optional[_Iterable[str]] = ..., standing: _Optional[_Union[Standing, _Mapping]] = ...) -> None: ...

class Runner(_message.Message):
    __slots__ = ("name", "command", "environment", "delegate_library", "delegate_options")
    class EnvironmentEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class DelegateOptionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    DELEGATE_LIBRARY_FIELD_NUMBER: _ClassVar[int]
    DELEGATE_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    command: _containers.RepeatedScalarFieldContainer[str]
    environment: _containers.ScalarMap[str, str]
    delegate_library: str
    delegate_options: _containers.ScalarMap[str, str]
    def __init__(self, name: _Optional[str] = ..., command: _Optional[_Iterable[str]] = ..., environment: _Optional[_Mapping[str, str]] = ..., delegate_library: _Optional[str] = ..., delegate_options: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Standing(_message.Message):
    __slots__ = ("address", "certificate_file", "key_file", "authority_file")
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATE_FILE_FIELD_NUMBER: _ClassVar[int]
    KEY_FILE_FIELD_NUMBER: _ClassVar[int]
    AUTHORITY_FILE_FIELD_NUMBER: _ClassVar[int]
    address: str
    certificate_file: str
    key_file: str
    authority_file: str
    def __init__(self, address: _Optional[str] = ..., certificate_file: _Optional[str] = ..., key_file: _Optional[str] = ..., authority_file: _Optional[str] = ...) -> None: ...

class Description(_message.Message):
    __slots__ = ("protocol_version", "agent_version", "facts", "settings", "cpu_features", "cores", "memory_bytes", "free_disk_bytes", "store_cap_bytes", "emulated", "runners", "unreadable_sensors", "agent_peak_bytes")
    class FactsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class SettingsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class UnreadableSensorsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    AGENT_VERSION_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    CPU_FEATURES_FIELD_NUMBER: _ClassVar[int]
    CORES_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    FREE_DISK_BYTES_FIELD_NUMBER: _ClassVar[int]
    STORE_CAP_BYTES_FIELD_NUMBER: _ClassVar[int]
    EMULATED_FIELD_NUMBER: _ClassVar[int]
    RUNNERS_FIELD_NUMBER: _ClassVar[int]
    UNREADABLE_SENSORS_FIELD_NUMBER: _ClassVar[int]
    AGENT_PEAK_BYTES_FIELD_NUMBER: _ClassVar[int]
    protocol_version: int
    agent_version: str
    facts: _containers.ScalarMap[str, str]
    settings: _containers.ScalarMap[str, str]
    cpu_features: _containers.RepeatedScalarFieldContainer[str]
    cores: _containers.RepeatedCompositeFieldContainer[Core]
    memory_bytes: int
    free_disk_bytes: int
    store_cap_bytes: int
    emulated: bool
    runners: _containers.RepeatedScalarFieldContainer[str]
    unreadable_sensors: _containers.ScalarMap[str, str]
    agent_peak_bytes: int
    def __init__(self, protocol_version: _Optional[int] = ..., agent_version: _Optional[str] = ..., facts: _Optional[_Mapping[str, str]] = ..., settings: _Optional[_Mapping[str, str]] = ..., cpu_features: _Optional[_Iterable[str]] = ..., cores: _Optional[_Iterable[_Union[Core, _Mapping]]] = ..., memory_bytes: _Optional[int] = ..., free_disk_bytes: _Optional[int] = ..., store_cap_bytes: _Optional[int] = ..., emulated: _Optional[bool] = ..., runners: _Optional[_Iterable[str]] = ..., unreadable_sensors: _Optional[_Mapping[str, str]] = ..., agent_peak_bytes: _Optional[int] = ...) -> None: ...

class Core(_message.Message):
    __slots__ = ("index", "max_mhz")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    MAX_MHZ_FIELD_NUMBER: _ClassVar[int]
    index: int
    max_mhz: float
    def __init__(self, index: _Optional[int] = ..., max_mhz: _Optional[float] = ...) -> None: ...

class Reading(_message.Message):
    __slots__ = ("time_s", "temperatures_c", "clocks_mhz", "rails", "throttled", "under_voltage", "throttled_since_boot", "under_voltage_since_boot", "thermal_status", "battery_percent", "charging", "available_bytes", "swapped_pages", "gpu_memory_bytes")
    class TemperaturesCEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class ClocksMhzEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: float
        def __init__(self, key: _Optional[int] = ..., value: _Optional[float] = ...) -> None: ...
    TIME_S_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURES_C_FIELD_NUMBER: _ClassVar[int]
    CLOCKS_MHZ_FIELD_NUMBER: _ClassVar[int]
    RAILS_FIELD_NUMBER: _ClassVar[int]
    THROTTLED_FIELD_NUMBER: _ClassVar[int]
    UNDER_VOLTAGE_FIELD_NUMBER: _ClassVar[int]
    THROTTLED_SINCE_BOOT_FIELD_NUMBER: _ClassVar[int]
    UNDER_VOLTAGE_SINCE_BOOT_FIELD_NUMBER: _ClassVar[int]
    THERMAL_STATUS_FIELD_NUMBER: _ClassVar[int]
    BATTERY_PERCENT_FIELD_NUMBER: _ClassVar[int]
    CHARGING_FIELD_NUMBER: _ClassVar[int]
    AVAILABLE_BYTES_FIELD_NUMBER: _ClassVar[int]
    SWAPPED_PAGES_FIELD_NUMBER: _ClassVar[int]
    GPU_MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    time_s: float
    temperatures_c: _containers.ScalarMap[str, float]
    clocks_mhz: _containers.ScalarMap[int, float]
    rails: _containers.RepeatedCompositeFieldContainer[Rail]
    throttled: bool
    under_voltage: bool
    throttled_since_boot: bool
    under_voltage_since_boot: bool
    thermal_status: int
    battery_percent: float
    charging: bool
    available_bytes: int
    swapped_pages: int
    gpu_memory_bytes: int
    def __init__(self, time_s: _Optional[float] = ..., temperatures_c: _Optional[_Mapping[str, float]] = ..., clocks_mhz: _Optional[_Mapping[int, float]] = ..., rails: _Optional[_Iterable[_Union[Rail, _Mapping]]] = ..., throttled: _Optional[bool] = ..., under_voltage: _Optional[bool] = ..., throttled_since_boot: _Optional[bool] = ..., under_voltage_since_boot: _Optional[bool] = ..., thermal_status: _Optional[int] = ..., battery_percent: _Optional[float] = ..., charging: _Optional[bool] = ..., available_bytes: _Optional[int] = ..., swapped_pages: _Optional[int] = ..., gpu_memory_bytes: _Optional[int] = ...) -> None: ...

class Rail(_message.Message):
    __slots__ = ("name", "watts", "covers", "is_total")
    NAME_FIELD_NUMBER: _ClassVar[int]
    WATTS_FIELD_NUMBER: _ClassVar[int]
    COVERS_FIELD_NUMBER: _ClassVar[int]
    IS_TOTAL_FIELD_NUMBER: _ClassVar[int]
    name: str
    watts: float
    covers: str
    is_total: bool
    def __init__(self, name: _Optional[str] = ..., watts: _Optional[float] = ..., covers: _Optional[str] = ..., is_total: _Optional[bool] = ...) -> None: ...

class Blob(_message.Message):
    __slots__ = ("sha256", "size_bytes")
    SHA256_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    sha256: str
    size_bytes: int
    def __init__(self, sha256: _Optional[str] = ..., size_bytes: _Optional[int] = ...) -> None: ...

class BlobList(_message.Message):
    __slots__ = ("blobs",)
    BLOBS_FIELD_NUMBER: _ClassVar[int]
    blobs: _containers.RepeatedCompositeFieldContainer[Blob]
    def __init__(self, blobs: _Optional[_Iterable[_Union[Blob, _Mapping]]] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("blob", "content")
    BLOB_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    blob: Blob
    content: bytes
    def __init__(self, blob: _Optional[_Union[Blob, _Mapping]] = ..., content: _Optional[bytes] = ...) -> None: ...

class LockRequest(_message.Message):
    __slots__ = ("owner",)
    OWNER_FIELD_NUMBER: _ClassVar[int]
    owner: str
    def __init__(self, owner: _Optional[str] = ...) -> None: ...

class LockEvent(_message.Message):
    __slots__ = ("held", "holder", "held_for_s")
    HELD_FIELD_NUMBER: _ClassVar[int]
    HOLDER_FIELD_NUMBER: _ClassVar[int]
    HELD_FOR_S_FIELD_NUMBER: _ClassVar[int]
    held: bool
    holder: str
    held_for_s: float
    def __init__(self, held: _Optional[bool] = ..., holder: _Optional[str] = ..., held_for_s: _Optional[float] = ...) -> None: ...

class InputFeed(_message.Message):
    __slots__ = ("name", "dtype", "shape", "channels", "multiply", "add", "axes", "scale", "zero_point")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    MULTIPLY_FIELD_NUMBER: _ClassVar[int]
    ADD_FIELD_NUMBER: _ClassVar[int]
    AXES_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    ZERO_POINT_FIELD_NUMBER: _ClassVar[int]
    name: str
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    channels: str
    multiply: _containers.RepeatedScalarFieldContainer[float]
    add: _containers.RepeatedScalarFieldContainer[float]
    axes: _containers.RepeatedScalarFieldContainer[int]
    scale: float
    zero_point: int
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., channels: _Optional[str] = ..., multiply: _Optional[_Iterable[float]] = ..., add: _Optional[_Iterable[float]] = ..., axes: _Optional[_Iterable[int]] = ..., scale: _Optional[float] = ..., zero_point: _Optional[int] = ...) -> None: ...

class Shard(_message.Message):
    __slots__ = ("blobs",)
    BLOBS_FIELD_NUMBER: _ClassVar[int]
    blobs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, blobs: _Optional[_Iterable[str]] = ...) -> None: ...

class Job(_message.Message):
    __slots__ = ("model", "companions", "backend", "runner", "precision", "threads", "feeds", "timing_sample")
    class CompanionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    MODEL_FIELD_NUMBER: _ClassVar[int]
    COMPANIONS_FIELD_NUMBER: _ClassVar[int]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    RUNNER_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    THREADS_FIELD_NUMBER: _ClassVar[int]
    FEEDS_FIELD_NUMBER: _ClassVar[int]
    TIMING_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    model: str
    companions: _containers.ScalarMap[str, str]
    backend: str
    runner: str
    precision: str
    threads: int
    feeds: _containers.RepeatedCompositeFieldContainer[InputFeed]
    timing_sample: Shard
    def __init__(self, model: _Optional[str] = ..., companions: _Optional[_Mapping[str, str]] = ..., backend: _Optional[str] = ..., runner: _Optional[str] = ..., precision: _Optional[str] = ..., threads: _Optional[int] = ..., feeds: _Optional[_Iterable[_Union[InputFeed, _Mapping]]] = ..., timing_sample: _Optional[_Union[Shard, _Mapping]] = ...) -> None: ...

class Used(_message.Message):
    __slots__ = ("runtime", "runtime_version", "provider", "threads", "cores", "accelerated_nodes", "cpu_nodes", "cuda_nodes")
    RUNTIME_FIELD_NUMBER: _ClassVar[int]
    RUNTIME_VERSION_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    THREADS_FIELD_NUMBER: _ClassVar[int]
    CORES_FIELD_NUMBER: _ClassVar[int]
    ACCELERATED_NODES_FIELD_NUMBER: _ClassVar[int]
    CPU_NODES_FIELD_NUMBER: _ClassVar[int]
    CUDA_NODES_FIELD_NUMBER: _ClassVar[int]
    runtime: str
    runtime_version: str
    provider: str
    threads: int
    cores: _containers.RepeatedScalarFieldContainer[int]
    accelerated_nodes: int
    cpu_nodes: int
    cuda_nodes: int
    def __init__(self, runtime: _Optional[str] = ..., runtime_version: _Optional[str] = ..., provider: _Optional[str] = ..., threads: _Optional[int] = ..., cores: _Optional[_Iterable[int]] = ..., accelerated_nodes: _Optional[int] = ..., cpu_nodes: _Optional[int] = ..., cuda_nodes: _Optional[int] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("kind", "message")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        REFUSED: _ClassVar[Failure.Kind]
        CRASHED: _ClassVar[Failure.Kind]
        HUNG: _ClassVar[Failure.Kind]
        OUT_OF_MEMORY: _ClassVar[Failure.Kind]
        NO_RUNTIME: _ClassVar[Failure.Kind]
        BLOB_MISSING: _ClassVar[Failure.Kind]
    REFUSED: Failure.Kind
    CRASHED: Failure.Kind
    HUNG: Failure.Kind
    OUT_OF_MEMORY: Failure.Kind
    NO_RUNTIME: Failure.Kind
    BLOB_MISSING: Failure.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    kind: Failure.Kind
    message: str
    def __init__(self, kind: _Optional[_Union[Failure.Kind, str]] = ..., message: _Optional[str] = ...) -> None: ...

class RoundRequest(_message.Message):
    __slots__ = ("jobs", "seed", "alone", "blocks", "block_s", "warm_s", "cold", "hang_timeout_s", "min_calls", "timing_s", "min_blocks")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    ALONE_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    BLOCK_S_FIELD_NUMBER: _ClassVar[int]
    WARM_S_FIELD_NUMBER: _ClassVar[int]
    COLD_FIELD_NUMBER: _ClassVar[int]
    HANG_TIMEOUT_S_FIELD_NUMBER: _ClassVar[int]
    MIN_CALLS_FIELD_NUMBER: _ClassVar[int]
    TIMING_S_FIELD_NUMBER: _ClassVar[int]
    MIN_BLOCKS_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[Job]
    seed: int
    alone: bool
    blocks: int
    block_s: float
    warm_s: float
    cold: bool
    hang_timeout_s: float
    min_calls: int
    timing_s: float
    min_blocks: int
    def __init__(self, jobs: _Optional[_Iterable[_Union[Job, _Mapping]]] = ..., seed: _Optional[int] = ..., alone: _Optional[bool] = ..., blocks: _Optional[int] = ..., block_s: _Optional[float] = ..., warm_s: _Optional[float] = ..., cold: _Optional[bool] = ..., hang_timeout_s: _Optional[float] = ..., min_calls: _Optional[int] = ..., timing_s: _Optional[float] = ..., min_blocks: _Optional[int] = ...) -> None: ...

class RoundEvent(_message.Message):
    __slots__ = ("activity", "job", "end")
    ACTIVITY_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    activity: str
    job: JobRound
    end: RoundEnd
    def __init__(self, activity: _Optional[str] = ..., job: _Optional[_Union[JobRound, _Mapping]] = ..., end: _Optional[_Union[RoundEnd, _Mapping]] = ...) -> None: ...

class JobRound(_message.Message):
    __slots__ = ("job", "failure", "used", "load_ns", "first_ns", "cold", "engine_build_ns", "blocks", "runtime_peak_bytes", "load_peak_bytes", "inference_peak_bytes", "gpu_memory_bytes", "swapped_bytes", "interleaved", "available_fall_bytes")
    JOB_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    USED_FIELD_NUMBER: _ClassVar[int]
    LOAD_NS_FIELD_NUMBER: _ClassVar[int]
    FIRST_NS_FIELD_NUMBER: _ClassVar[int]
    COLD_FIELD_NUMBER: _ClassVar[int]
    ENGINE_BUILD_NS_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    RUNTIME_PEAK_BYTES_FIELD_NUMBER: _ClassVar[int]
    LOAD_PEAK_BYTES_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_PEAK_BYTES_FIELD_NUMBER: _ClassVar[int]
    GPU_MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    SWAPPED_BYTES_FIELD_NUMBER: _ClassVar[int]
    INTERLEAVED_FIELD_NUMBER: _ClassVar[int]
    AVAILABLE_FALL_BYTES_FIELD_NUMBER: _ClassVar[int]
    job: int
    failure: Failure
    used: Used
    load_ns: int
    first_ns: int
    cold: bool
    engine_build_ns: int
    blocks: _containers.RepeatedCompositeFieldContainer[Block]
    runtime_peak_bytes: int
    load_peak_bytes: int
    inference_peak_bytes: int
    gpu_memory_bytes: int
    swapped_bytes: int
    interleaved: bool
    available_fall_bytes: int
    def __init__(self, job: _Optional[int] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., used: _Optional[_Union[Used, _Mapping]] = ..., load_ns: _Optional[int] = ..., first_ns: _Optional[int] = ..., cold: _Optional[bool] = ..., engine_build_ns: _Optional[int] = ..., blocks: _Optional[_Iterable[_Union[Block, _Mapping]]] = ..., runtime_peak_bytes: _Optional[int] = ..., load_peak_bytes: _Optional[int] = ..., inference_peak_bytes: _Optional[int] = ..., gpu_memory_bytes: _Optional[int] = ..., swapped_bytes: _Optional[int] = ..., interleaved: _Optional[bool] = ..., available_fall_bytes: _Optional[int] = ...) -> None: ...

class Block(_message.Message):
    __slots__ = ("start_s", "calls_ns", "waited_ns")
    START_S_FIELD_NUMBER: _ClassVar[int]
    CALLS_NS_FIELD_NUMBER: _ClassVar[int]
    WAITED_NS_FIELD_NUMBER: _ClassVar[int]
    start_s: float
    calls_ns: bytes
    waited_ns: int
    def __init__(self, start_s: _Optional[float] = ..., calls_ns: _Optional[bytes] = ..., waited_ns: _Optional[int] = ...) -> None: ...

class RoundEnd(_message.Message):
    __slots__ = ("before", "after", "probe_ns", "background_cores", "interleaved")
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    PROBE_NS_FIELD_NUMBER: _ClassVar[int]
    BACKGROUND_CORES_FIELD_NUMBER: _ClassVar[int]
    INTERLEAVED_FIELD_NUMBER: _ClassVar[int]
    before: Reading
    after: Reading
    probe_ns: _containers.RepeatedScalarFieldContainer[int]
    background_cores: float
    interleaved: bool
    def __init__(self, before: _Optional[_Union[Reading, _Mapping]] = ..., after: _Optional[_Union[Reading, _Mapping]] = ..., probe_ns: _Optional[_Iterable[int]] = ..., background_cores: _Optional[float] = ..., interleaved: _Optional[bool] = ...) -> None: ...

class InferRequest(_message.Message):
    __slots__ = ("job", "shards", "skip_samples", "hang_timeout_s", "await_shards_s")
    JOB_FIELD_NUMBER: _ClassVar[int]
    SHARDS_FIELD_NUMBER: _ClassVar[int]
    SKIP_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    HANG_TIMEOUT_S_FIELD_NUMBER: _ClassVar[int]
    AWAIT_SHARDS_S_FIELD_NUMBER: _ClassVar[int]
    job: Job
    shards: _containers.RepeatedCompositeFieldContainer[Shard]
    skip_samples: int
    hang_timeout_s: float
    await_shards_s: float
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ..., shards: _Optional[_Iterable[_Union[Shard, _Mapping]]] = ..., skip_samples: _Optional[int] = ..., hang_timeout_s: _Optional[float] = ..., await_shards_s: _Optional[float] = ...) -> None: ...

class InferEvent(_message.Message):
    __slots__ = ("activity", "used", "outputs", "failure")
    ACTIVITY_FIELD_NUMBER: _ClassVar[int]
    USED_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    activity: str
    used: Used
    outputs: Outputs
    failure: Failure
    def __init__(self, activity: _Optional[str] = ..., used: _Optional[_Union[Used, _Mapping]] = ..., outputs: _Optional[_Union[Outputs, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ...) -> None: ...

class Outputs(_message.Message):
    __slots__ = ("first_sample", "samples", "tensors")
    FIRST_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    first_sample: int
    samples: int
    tensors: _containers.RepeatedCompositeFieldContainer[Tensor]
    def __init__(self, first_sample: _Optional[int] = ..., samples: _Optional[int] = ..., tensors: _Optional[_Iterable[_Union[Tensor, _Mapping]]] = ...) -> None: ...

class Tensor(_message.Message):
    __slots__ = ("name", "npy")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NPY_FIELD_NUMBER: _ClassVar[int]
    name: str
    npy: bytes
    def __init__(self, name: _Optional[str] = ..., npy: _Optional[bytes] = ...) -> None: ...

class SustainRequest(_message.Message):
    __slots__ = ("job", "duration_s", "fps", "idle_s", "hang_timeout_s", "window_s")
    JOB_FIELD_NUMBER: _ClassVar[int]
    DURATION_S_FIELD_NUMBER: _ClassVar[int]
    FPS_FIELD_NUMBER: _ClassVar[int]
    IDLE_S_FIELD_NUMBER: _ClassVar[int]
    HANG_TIMEOUT_S_FIELD_NUMBER: _ClassVar[int]
    WINDOW_S_FIELD_NUMBER: _ClassVar[int]
    job: Job
    duration_s: float
    fps: float
    idle_s: float
    hang_timeout_s: float
    window_s: float
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ..., duration_s: _Optional[float] = ..., fps: _Optional[float] = ..., idle_s: _Optional[float] = ..., hang_timeout_s: _Optional[float] = ..., window_s: _Optional[float] = ...) -> None: ...

class SustainEvent(_message.Message):
    __slots__ = ("activity", "used", "idle", "window", "failure")
    ACTIVITY_FIELD_NUMBER: _ClassVar[int]
    USED_FIELD_NUMBER: _ClassVar[int]
    IDLE_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    activity: str
    used: Used
    idle: Reading
    window: Window
    failure: Failure
    def __init__(self, activity: _Optional[str] = ..., used: _Optional[_Union[Used, _Mapping]] = ..., idle: _Optional[_Union[Reading, _Mapping]] = ..., window: _Optional[_Union[Window, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ...) -> None: ...

class Window(_message.Message):
    __slots__ = ("start_s", "end_s", "calls_ns", "frames", "missed", "readings")
    START_S_FIELD_NUMBER: _ClassVar[int]
    END_S_FIELD_NUMBER: _ClassVar[int]
    CALLS_NS_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    MISSED_FIELD_NUMBER: _ClassVar[int]
    READINGS_FIELD_NUMBER: _ClassVar[int]
    start_s: float
    end_s: float
    calls_ns: bytes
    frames: int
    missed: int
    readings: _containers.RepeatedCompositeFieldContainer[Reading]
    def __init__(self, start_s: _Optional[float] = ..., end_s: _Optional[float] = ..., calls_ns: _Optional[bytes] = ..., frames: _Optional[int] = ..., missed: _Optional[int] = ..., readings: _Optional[_Iterable[_Union[Reading, _Mapping]]] = ...) -> None: ...

class ProfileRequest(_message.Message):
    __slots__ = ("job", "duration_s", "hang_timeout_s")
    JOB_FIELD_NUMBER: _ClassVar[int]
    DURATION_S_FIELD_NUMBER: _ClassVar[int]
    HANG_TIMEOUT_S_FIELD_NUMBER: _ClassVar[int]
    job: Job
    duration_s: float
    hang_timeout_s: float
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ..., duration_s: _Optional[float] = ..., hang_timeout_s: _Optional[float] = ...) -> None: ...

class ProfileEvent(_message.Message):
    __slots__ = ("activity", "operators", "failure")
    ACTIVITY_FIELD_NUMBER: _ClassVar[int]
    OPERATORS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    activity: str
    operators: Operators
    failure: Failure
    def __init__(self, activity: _Optional[str] = ..., operators: _Optional[_Union[Operators, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ...) -> None: ...

class Operators(_message.Message):
    __slots__ = ("used", "operators", "partitions", "why_untimed")
    USED_FIELD_NUMBER: _ClassVar[int]
    OPERATORS_FIELD_NUMBER: _ClassVar[int]
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    WHY_UNTIMED_FIELD_NUMBER: _ClassVar[int]
    used: Used
    operators: _containers.RepeatedCompositeFieldContainer[Operator]
    partitions: int
    why_untimed: str
    def __init__(self, used: _Optional[_Union[Used, _Mapping]] = ..., operators: _Optional[_Iterable[_Union[Operator, _Mapping]]] = ..., partitions: _Optional[int] = ..., why_untimed: _Optional[str] = ...) -> None: ...

class Operator(_message.Message):
    __slots__ = ("name", "type", "provider", "mean_us", "input_shape", "output_shape", "weight_shape")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    MEAN_US_FIELD_NUMBER: _ClassVar[int]
    INPUT_SHAPE_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SHAPE_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_SHAPE_FIELD_NUMBER: _ClassVar[int]
    name: str
    type: str
    provider: str
    mean_us: float
    input_shape: _containers.RepeatedScalarFieldContainer[int]
    output_shape: _containers.RepeatedScalarFieldContainer[int]
    weight_shape: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., provider: _Optional[str] = ..., mean_us: _Optional[float] = ..., input_shape: _Optional[_Iterable[int]] = ..., output_shape: _Optional[_Iterable[int]] = ..., weight_shape: _Optional[_Iterable[int]] = ...) -> None: ...
