from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Dtype(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DTYPE_UNSPECIFIED: _ClassVar[Dtype]
    DTYPE_F64: _ClassVar[Dtype]
    DTYPE_F32: _ClassVar[Dtype]
    DTYPE_F16: _ClassVar[Dtype]
    DTYPE_BF16: _ClassVar[Dtype]
    DTYPE_F8E4M3: _ClassVar[Dtype]
    DTYPE_F8E5M2: _ClassVar[Dtype]
    DTYPE_F8E8M0: _ClassVar[Dtype]
    DTYPE_F4E2M1: _ClassVar[Dtype]
    DTYPE_I64: _ClassVar[Dtype]
    DTYPE_I32: _ClassVar[Dtype]
    DTYPE_I16: _ClassVar[Dtype]
    DTYPE_I8: _ClassVar[Dtype]
    DTYPE_I4: _ClassVar[Dtype]
    DTYPE_I2: _ClassVar[Dtype]
    DTYPE_U32: _ClassVar[Dtype]
    DTYPE_U16: _ClassVar[Dtype]
    DTYPE_U8: _ClassVar[Dtype]
    DTYPE_U4: _ClassVar[Dtype]
    DTYPE_U2: _ClassVar[Dtype]
    DTYPE_BOOL: _ClassVar[Dtype]

class Takers(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TAKERS_UNSPECIFIED: _ClassVar[Takers]
    TAKERS_CUBES: _ClassVar[Takers]
    TAKERS_WALK: _ClassVar[Takers]
    TAKERS_PLANES: _ClassVar[Takers]
    TAKERS_UNITS: _ClassVar[Takers]

class Delivery(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DELIVERY_UNSPECIFIED: _ClassVar[Delivery]
    DELIVERY_SYNC: _ClassVar[Delivery]
    DELIVERY_ASYNC: _ClassVar[Delivery]
    DELIVERY_TMA: _ClassVar[Delivery]

class Leaf(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LEAF_UNSPECIFIED: _ClassVar[Leaf]
    LEAF_FMA: _ClassVar[Leaf]
    LEAF_MMA: _ClassVar[Leaf]
    LEAF_WGMMA: _ClassVar[Leaf]
DTYPE_UNSPECIFIED: Dtype
DTYPE_F64: Dtype
DTYPE_F32: Dtype
DTYPE_F16: Dtype
DTYPE_BF16: Dtype
DTYPE_F8E4M3: Dtype
DTYPE_F8E5M2: Dtype
DTYPE_F8E8M0: Dtype
DTYPE_F4E2M1: Dtype
DTYPE_I64: Dtype
DTYPE_I32: Dtype
DTYPE_I16: Dtype
DTYPE_I8: Dtype
DTYPE_I4: Dtype
DTYPE_I2: Dtype
DTYPE_U32: Dtype
DTYPE_U16: Dtype
DTYPE_U8: Dtype
DTYPE_U4: Dtype
DTYPE_U2: Dtype
DTYPE_BOOL: Dtype
TAKERS_UNSPECIFIED: Takers
TAKERS_CUBES: Takers
TAKERS_WALK: Takers
TAKERS_PLANES: Takers
TAKERS_UNITS: Takers
DELIVERY_UNSPECIFIED: Delivery
DELIVERY_SYNC: Delivery
DELIVERY_ASYNC: Delivery
DELIVERY_TMA: Delivery
LEAF_UNSPECIFIED: Leaf
LEAF_FMA: Leaf
LEAF_MMA: Leaf
LEAF_WGMMA: Leaf

class Array(_message.Message):
    __slots__ = ("dtype", "shape", "data")
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    dtype: Dtype
    shape: _containers.RepeatedScalarFieldContainer[int]
    data: bytes
    def __init__(self, dtype: _Optional[_Union[Dtype, str]] = ..., shape: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ...) -> None: ...

class Tensor(_message.Message):
    __slots__ = ("handle", "dtype", "shape", "device", "name", "strides", "tiled")
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STRIDES_FIELD_NUMBER: _ClassVar[int]
    TILED_FIELD_NUMBER: _ClassVar[int]
    handle: str
    dtype: Dtype
    shape: _containers.RepeatedScalarFieldContainer[int]
    device: str
    name: str
    strides: _containers.RepeatedScalarFieldContainer[int]
    tiled: bool
    def __init__(self, handle: _Optional[str] = ..., dtype: _Optional[_Union[Dtype, str]] = ..., shape: _Optional[_Iterable[int]] = ..., device: _Optional[str] = ..., name: _Optional[str] = ..., strides: _Optional[_Iterable[int]] = ..., tiled: _Optional[bool] = ...) -> None: ...

class Tile(_message.Message):
    __slots__ = ("edges",)
    EDGES_FIELD_NUMBER: _ClassVar[int]
    edges: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, edges: _Optional[_Iterable[int]] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("name", "data")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    name: str
    data: bytes
    def __init__(self, name: _Optional[str] = ..., data: _Optional[bytes] = ...) -> None: ...

class Block(_message.Message):
    __slots__ = ("name", "origin", "array")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    name: str
    origin: _containers.RepeatedScalarFieldContainer[int]
    array: Array
    def __init__(self, name: _Optional[str] = ..., origin: _Optional[_Iterable[int]] = ..., array: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class AxisSize(_message.Message):
    __slots__ = ("axis", "size")
    AXIS_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    axis: str
    size: int
    def __init__(self, axis: _Optional[str] = ..., size: _Optional[int] = ...) -> None: ...

class Axes(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class Space(_message.Message):
    __slots__ = ("extents", "dynamic")
    EXTENTS_FIELD_NUMBER: _ClassVar[int]
    DYNAMIC_FIELD_NUMBER: _ClassVar[int]
    extents: _containers.RepeatedCompositeFieldContainer[AxisSize]
    dynamic: Axes
    def __init__(self, extents: _Optional[_Iterable[_Union[AxisSize, _Mapping]]] = ..., dynamic: _Optional[_Union[Axes, _Mapping]] = ...) -> None: ...

class Level(_message.Message):
    __slots__ = ("takers", "edges", "across", "shared_by", "swizzle", "reversed", "stages", "delivery", "fillers")
    TAKERS_FIELD_NUMBER: _ClassVar[int]
    EDGES_FIELD_NUMBER: _ClassVar[int]
    ACROSS_FIELD_NUMBER: _ClassVar[int]
    SHARED_BY_FIELD_NUMBER: _ClassVar[int]
    SWIZZLE_FIELD_NUMBER: _ClassVar[int]
    REVERSED_FIELD_NUMBER: _ClassVar[int]
    STAGES_FIELD_NUMBER: _ClassVar[int]
    DELIVERY_FIELD_NUMBER: _ClassVar[int]
    FILLERS_FIELD_NUMBER: _ClassVar[int]
    takers: Takers
    edges: _containers.RepeatedCompositeFieldContainer[AxisSize]
    across: _containers.RepeatedCompositeFieldContainer[AxisSize]
    shared_by: int
    swizzle: int
    reversed: _containers.RepeatedScalarFieldContainer[str]
    stages: int
    delivery: Delivery
    fillers: int
    def __init__(self, takers: _Optional[_Union[Takers, str]] = ..., edges: _Optional[_Iterable[_Union[AxisSize, _Mapping]]] = ..., across: _Optional[_Iterable[_Union[AxisSize, _Mapping]]] = ..., shared_by: _Optional[int] = ..., swizzle: _Optional[int] = ..., reversed: _Optional[_Iterable[str]] = ..., stages: _Optional[int] = ..., delivery: _Optional[_Union[Delivery, str]] = ..., fillers: _Optional[int] = ...) -> None: ...

class Partitioning(_message.Message):
    __slots__ = ("levels", "grid", "leaf")
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    GRID_FIELD_NUMBER: _ClassVar[int]
    LEAF_FIELD_NUMBER: _ClassVar[int]
    levels: _containers.RepeatedCompositeFieldContainer[Level]
    grid: int
    leaf: Leaf
    def __init__(self, levels: _Optional[_Iterable[_Union[Level, _Mapping]]] = ..., grid: _Optional[int] = ..., leaf: _Optional[_Union[Leaf, str]] = ...) -> None: ...

class Input(_message.Message):
    __slots__ = ("name", "array", "handle", "real", "integer", "condition", "large_integer", "promise")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    CONDITION_FIELD_NUMBER: _ClassVar[int]
    LARGE_INTEGER_FIELD_NUMBER: _ClassVar[int]
    PROMISE_FIELD_NUMBER: _ClassVar[int]
    name: str
    array: Array
    handle: str
    real: float
    integer: int
    condition: bool
    large_integer: int
    promise: Promise
    def __init__(self, name: _Optional[str] = ..., array: _Optional[_Union[Array, _Mapping]] = ..., handle: _Optional[str] = ..., real: _Optional[float] = ..., integer: _Optional[int] = ..., condition: _Optional[bool] = ..., large_integer: _Optional[int] = ..., promise: _Optional[_Union[Promise, _Mapping]] = ...) -> None: ...

class Promise(_message.Message):
    __slots__ = ("request_number", "name")
    REQUEST_NUMBER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    request_number: int
    name: str
    def __init__(self, request_number: _Optional[int] = ..., name: _Optional[str] = ...) -> None: ...

class Computation(_message.Message):
    __slots__ = ("formula", "inputs", "space", "partitioning", "partitionings", "outputs", "keep_all", "keep", "device", "tf32", "session", "request_number", "function")
    class PartitioningsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Partitioning
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Partitioning, _Mapping]] = ...) -> None: ...
    FORMULA_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    SPACE_FIELD_NUMBER: _ClassVar[int]
    PARTITIONING_FIELD_NUMBER: _ClassVar[int]
    PARTITIONINGS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    KEEP_ALL_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    TF32_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_NUMBER_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    formula: str
    inputs: _containers.RepeatedCompositeFieldContainer[Input]
    space: Space
    partitioning: Partitioning
    partitionings: _containers.MessageMap[str, Partitioning]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    keep_all: bool
    keep: _containers.RepeatedScalarFieldContainer[str]
    device: str
    tf32: bool
    session: str
    request_number: int
    function: str
    def __init__(self, formula: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[Input, _Mapping]]] = ..., space: _Optional[_Union[Space, _Mapping]] = ..., partitioning: _Optional[_Union[Partitioning, _Mapping]] = ..., partitionings: _Optional[_Mapping[str, Partitioning]] = ..., outputs: _Optional[_Iterable[str]] = ..., keep_all: _Optional[bool] = ..., keep: _Optional[_Iterable[str]] = ..., device: _Optional[str] = ..., tf32: _Optional[bool] = ..., session: _Optional[str] = ..., request_number: _Optional[int] = ..., function: _Optional[str] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("name", "array", "tensor", "oversized")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    OVERSIZED_FIELD_NUMBER: _ClassVar[int]
    name: str
    array: Array
    tensor: Tensor
    oversized: Tensor
    def __init__(self, name: _Optional[str] = ..., array: _Optional[_Union[Array, _Mapping]] = ..., tensor: _Optional[_Union[Tensor, _Mapping]] = ..., oversized: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...

class RunRequest(_message.Message):
    __slots__ = ("computation", "free", "abandoned")
    COMPUTATION_FIELD_NUMBER: _ClassVar[int]
    FREE_FIELD_NUMBER: _ClassVar[int]
    ABANDONED_FIELD_NUMBER: _ClassVar[int]
    computation: Computation
    free: _containers.RepeatedScalarFieldContainer[str]
    abandoned: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, computation: _Optional[_Union[Computation, _Mapping]] = ..., free: _Optional[_Iterable[str]] = ..., abandoned: _Optional[_Iterable[int]] = ...) -> None: ...

class RunResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Result]
    def __init__(self, results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ...) -> None: ...

class RunStreamStart(_message.Message):
    __slots__ = ("computation", "blocks", "progress")
    COMPUTATION_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    computation: Computation
    blocks: bool
    progress: bool
    def __init__(self, computation: _Optional[_Union[Computation, _Mapping]] = ..., blocks: _Optional[bool] = ..., progress: _Optional[bool] = ...) -> None: ...

class RunStreamRequest(_message.Message):
    __slots__ = ("start", "chunk")
    START_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    start: RunStreamStart
    chunk: Chunk
    def __init__(self, start: _Optional[_Union[RunStreamStart, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ...) -> None: ...

class RunStreamResponse(_message.Message):
    __slots__ = ("result", "chunk", "block", "progress")
    RESULT_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    BLOCK_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    result: Result
    chunk: Chunk
    block: Block
    progress: float
    def __init__(self, result: _Optional[_Union[Result, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ..., block: _Optional[_Union[Block, _Mapping]] = ..., progress: _Optional[float] = ...) -> None: ...

class Submission(_message.Message):
    __slots__ = ("computation", "timeout_seconds", "chunks", "free")
    COMPUTATION_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    FREE_FIELD_NUMBER: _ClassVar[int]
    computation: Computation
    timeout_seconds: float
    chunks: int
    free: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, computation: _Optional[_Union[Computation, _Mapping]] = ..., timeout_seconds: _Optional[float] = ..., chunks: _Optional[int] = ..., free: _Optional[_Iterable[str]] = ...) -> None: ...

class SubmitRequest(_message.Message):
    __slots__ = ("submissions", "chunk")
    SUBMISSIONS_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    submissions: _containers.RepeatedCompositeFieldContainer[Submission]
    chunk: Chunk
    def __init__(self, submissions: _Optional[_Iterable[_Union[Submission, _Mapping]]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("results", "code", "message")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Result]
    code: int
    message: str
    def __init__(self, results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., code: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class SubmitResponse(_message.Message):
    __slots__ = ("outcomes",)
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    outcomes: _containers.RepeatedCompositeFieldContainer[Outcome]
    def __init__(self, outcomes: _Optional[_Iterable[_Union[Outcome, _Mapping]]] = ...) -> None: ...

class CompileRequest(_message.Message):
    __slots__ = ("computation", "chunk")
    COMPUTATION_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    computation: Computation
    chunk: Chunk
    def __init__(self, computation: _Optional[_Union[Computation, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ...) -> None: ...

class CompileResponse(_message.Message):
    __slots__ = ("function", "plan")
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    function: str
    plan: Plan
    def __init__(self, function: _Optional[str] = ..., plan: _Optional[_Union[Plan, _Mapping]] = ...) -> None: ...

class Kernel(_message.Message):
    __slots__ = ("result", "family", "space", "partitioning", "grid", "leaf", "source", "lines", "bytes", "operations", "notes", "seconds")
    RESULT_FIELD_NUMBER: _ClassVar[int]
    FAMILY_FIELD_NUMBER: _ClassVar[int]
    SPACE_FIELD_NUMBER: _ClassVar[int]
    PARTITIONING_FIELD_NUMBER: _ClassVar[int]
    GRID_FIELD_NUMBER: _ClassVar[int]
    LEAF_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    LINES_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    result: str
    family: str
    space: Space
    partitioning: Partitioning
    grid: int
    leaf: Leaf
    source: str
    lines: _containers.RepeatedScalarFieldContainer[int]
    bytes: int
    operations: int
    notes: _containers.RepeatedScalarFieldContainer[str]
    seconds: float
    def __init__(self, result: _Optional[str] = ..., family: _Optional[str] = ..., space: _Optional[_Union[Space, _Mapping]] = ..., partitioning: _Optional[_Union[Partitioning, _Mapping]] = ..., grid: _Optional[int] = ..., leaf: _Optional[_Union[Leaf, str]] = ..., source: _Optional[str] = ..., lines: _Optional[_Iterable[int]] = ..., bytes: _Optional[int] = ..., operations: _Optional[int] = ..., notes: _Optional[_Iterable[str]] = ..., seconds: _Optional[float] = ...) -> None: ...

class Plan(_message.Message):
    __slots__ = ("device", "kernels", "workspace_bytes", "results", "omitted_kernels")
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    KERNELS_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_BYTES_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    OMITTED_KERNELS_FIELD_NUMBER: _ClassVar[int]
    device: str
    kernels: _containers.RepeatedCompositeFieldContainer[Kernel]
    workspace_bytes: int
    results: _containers.RepeatedCompositeFieldContainer[Result]
    omitted_kernels: int
    def __init__(self, device: _Optional[str] = ..., kernels: _Optional[_Iterable[_Union[Kernel, _Mapping]]] = ..., workspace_bytes: _Optional[int] = ..., results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., omitted_kernels: _Optional[int] = ...) -> None: ...

class ExplainRequest(_message.Message):
    __slots__ = ("computation",)
    COMPUTATION_FIELD_NUMBER: _ClassVar[int]
    computation: Computation
    def __init__(self, computation: _Optional[_Union[Computation, _Mapping]] = ...) -> None: ...

class ExplainResponse(_message.Message):
    __slots__ = ("plan",)
    PLAN_FIELD_NUMBER: _ClassVar[int]
    plan: Plan
    def __init__(self, plan: _Optional[_Union[Plan, _Mapping]] = ...) -> None: ...

class ProfileRequest(_message.Message):
    __slots__ = ("computation", "chunk")
    COMPUTATION_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    computation: Computation
    chunk: Chunk
    def __init__(self, computation: _Optional[_Union[Computation, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ...) -> None: ...

class ProfileResponse(_message.Message):
    __slots__ = ("plan",)
    PLAN_FIELD_NUMBER: _ClassVar[int]
    plan: Plan
    def __init__(self, plan: _Optional[_Union[Plan, _Mapping]] = ...) -> None: ...

class TuneStart(_message.Message):
    __slots__ = ("computation", "seconds", "progress")
    COMPUTATION_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    computation: Computation
    seconds: float
    progress: bool
    def __init__(self, computation: _Optional[_Union[Computation, _Mapping]] = ..., seconds: _Optional[float] = ..., progress: _Optional[bool] = ...) -> None: ...

class TuneRequest(_message.Message):
    __slots__ = ("start", "chunk")
    START_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    start: TuneStart
    chunk: Chunk
    def __init__(self, start: _Optional[_Union[TuneStart, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ...) -> None: ...

class TuneResponse(_message.Message):
    __slots__ = ("plan", "progress")
    PLAN_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    plan: Plan
    progress: float
    def __init__(self, plan: _Optional[_Union[Plan, _Mapping]] = ..., progress: _Optional[float] = ...) -> None: ...

class PutStart(_message.Message):
    __slots__ = ("array", "handle", "tiles", "device", "session", "name", "request_number", "read_only")
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    TILES_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_NUMBER_FIELD_NUMBER: _ClassVar[int]
    READ_ONLY_FIELD_NUMBER: _ClassVar[int]
    array: Array
    handle: str
    tiles: _containers.RepeatedCompositeFieldContainer[Tile]
    device: str
    session: str
    name: str
    request_number: int
    read_only: bool
    def __init__(self, array: _Optional[_Union[Array, _Mapping]] = ..., handle: _Optional[str] = ..., tiles: _Optional[_Iterable[_Union[Tile, _Mapping]]] = ..., device: _Optional[str] = ..., session: _Optional[str] = ..., name: _Optional[str] = ..., request_number: _Optional[int] = ..., read_only: _Optional[bool] = ...) -> None: ...

class PutRequest(_message.Message):
    __slots__ = ("start", "data")
    START_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    start: PutStart
    data: bytes
    def __init__(self, start: _Optional[_Union[PutStart, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class PutResponse(_message.Message):
    __slots__ = ("tensor",)
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    tensor: Tensor
    def __init__(self, tensor: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...

class DownloadRequest(_message.Message):
    __slots__ = ("handle",)
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    handle: str
    def __init__(self, handle: _Optional[str] = ...) -> None: ...

class DownloadResponse(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...

class ViewRequest(_message.Message):
    __slots__ = ("handle", "shape", "dtype", "strides", "offset", "tiles", "session", "request_number")
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    STRIDES_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    TILES_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_NUMBER_FIELD_NUMBER: _ClassVar[int]
    handle: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    dtype: Dtype
    strides: _containers.RepeatedScalarFieldContainer[int]
    offset: int
    tiles: _containers.RepeatedCompositeFieldContainer[Tile]
    session: str
    request_number: int
    def __init__(self, handle: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., dtype: _Optional[_Union[Dtype, str]] = ..., strides: _Optional[_Iterable[int]] = ..., offset: _Optional[int] = ..., tiles: _Optional[_Iterable[_Union[Tile, _Mapping]]] = ..., session: _Optional[str] = ..., request_number: _Optional[int] = ...) -> None: ...

class ViewResponse(_message.Message):
    __slots__ = ("tensor",)
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    tensor: Tensor
    def __init__(self, tensor: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...

class GetTensorRequest(_message.Message):
    __slots__ = ("name", "session", "request_number")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_NUMBER_FIELD_NUMBER: _ClassVar[int]
    name: str
    session: str
    request_number: int
    def __init__(self, name: _Optional[str] = ..., session: _Optional[str] = ..., request_number: _Optional[int] = ...) -> None: ...

class GetTensorResponse(_message.Message):
    __slots__ = ("tensor",)
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    tensor: Tensor
    def __init__(self, tensor: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...

class ListTensorsRequest(_message.Message):
    __slots__ = ("after",)
    AFTER_FIELD_NUMBER: _ClassVar[int]
    after: str
    def __init__(self, after: _Optional[str] = ...) -> None: ...

class ListTensorsResponse(_message.Message):
    __slots__ = ("tensors", "has_more")
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    HAS_MORE_FIELD_NUMBER: _ClassVar[int]
    tensors: _containers.RepeatedCompositeFieldContainer[Tensor]
    has_more: bool
    def __init__(self, tensors: _Optional[_Iterable[_Union[Tensor, _Mapping]]] = ..., has_more: _Optional[bool] = ...) -> None: ...

class SaveRequest(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class SaveResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RestoreRequest(_message.Message):
    __slots__ = ("name", "session", "request_number")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_NUMBER_FIELD_NUMBER: _ClassVar[int]
    name: str
    session: str
    request_number: int
    def __init__(self, name: _Optional[str] = ..., session: _Optional[str] = ..., request_number: _Optional[int] = ...) -> None: ...

class RestoreResponse(_message.Message):
    __slots__ = ("tensor",)
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    tensor: Tensor
    def __init__(self, tensor: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...

class FreeRequest(_message.Message):
    __slots__ = ("handles", "dropped", "abandoned", "session", "names")
    HANDLES_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    ABANDONED_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    handles: _containers.RepeatedScalarFieldContainer[str]
    dropped: _containers.RepeatedScalarFieldContainer[str]
    abandoned: _containers.RepeatedScalarFieldContainer[int]
    session: str
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, handles: _Optional[_Iterable[str]] = ..., dropped: _Optional[_Iterable[str]] = ..., abandoned: _Optional[_Iterable[int]] = ..., session: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ...) -> None: ...

class FreeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class OpenSessionRequest(_message.Message):
    __slots__ = ("leased", "session")
    LEASED_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    leased: bool
    session: str
    def __init__(self, leased: _Optional[bool] = ..., session: _Optional[str] = ...) -> None: ...

class OpenSessionResponse(_message.Message):
    __slots__ = ("session",)
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: str
    def __init__(self, session: _Optional[str] = ...) -> None: ...

class CloseSessionRequest(_message.Message):
    __slots__ = ("session",)
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: str
    def __init__(self, session: _Optional[str] = ...) -> None: ...

class CloseSessionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Device(_message.Message):
    __slots__ = ("name", "description", "memory_limit", "memory_used", "disabled_leaves")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    MEMORY_LIMIT_FIELD_NUMBER: _ClassVar[int]
    MEMORY_USED_FIELD_NUMBER: _ClassVar[int]
    DISABLED_LEAVES_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    memory_limit: int
    memory_used: int
    disabled_leaves: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., memory_limit: _Optional[int] = ..., memory_used: _Optional[int] = ..., disabled_leaves: _Optional[_Iterable[str]] = ...) -> None: ...

class Team(_message.Message):
    __slots__ = ("name", "weight", "devices", "compilations", "memory_used", "device_seconds", "requests", "stored_bytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    COMPILATIONS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_USED_FIELD_NUMBER: _ClassVar[int]
    DEVICE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    STORED_BYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    weight: float
    devices: _containers.RepeatedCompositeFieldContainer[Device]
    compilations: int
    memory_used: int
    device_seconds: float
    requests: int
    stored_bytes: int
    def __init__(self, name: _Optional[str] = ..., weight: _Optional[float] = ..., devices: _Optional[_Iterable[_Union[Device, _Mapping]]] = ..., compilations: _Optional[int] = ..., memory_used: _Optional[int] = ..., device_seconds: _Optional[float] = ..., requests: _Optional[int] = ..., stored_bytes: _Optional[int] = ...) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetStatusResponse(_message.Message):
    __slots__ = ("devices", "compilations", "memory_used", "device_seconds", "team", "teams", "stored_bytes")
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    COMPILATIONS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_USED_FIELD_NUMBER: _ClassVar[int]
    DEVICE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TEAM_FIELD_NUMBER: _ClassVar[int]
    TEAMS_FIELD_NUMBER: _ClassVar[int]
    STORED_BYTES_FIELD_NUMBER: _ClassVar[int]
    devices: _containers.RepeatedCompositeFieldContainer[Device]
    compilations: int
    memory_used: int
    device_seconds: float
    team: str
    teams: _containers.RepeatedCompositeFieldContainer[Team]
    stored_bytes: int
    def __init__(self, devices: _Optional[_Iterable[_Union[Device, _Mapping]]] = ..., compilations: _Optional[int] = ..., memory_used: _Optional[int] = ..., device_seconds: _Optional[float] = ..., team: _Optional[str] = ..., teams: _Optional[_Iterable[_Union[Team, _Mapping]]] = ..., stored_bytes: _Optional[int] = ...) -> None: ...
