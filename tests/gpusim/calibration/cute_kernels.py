"""The calibration kernel for clusters, which Triton cannot compile. It needs the CuTe DSL."""

import cutlass
from cutlass import cute, pipeline
from cutlass.cute.nvgpu import cpasync

ROWS, COLUMNS = 8, 32  # Of a tile. Each of a cluster's two blocks loads half of it, for both.
STAGES, STEPS = 2, 7
THREADS = 160  # A warpgroup that reads the tiles, and a warp that loads them.
SHARED_BYTES = 4096


@cute.kernel
def multicast(atom: cute.CopyAtom, source: cute.Tensor, out: cute.Tensor):
    """Block b gives b + 1 times the sum of its cluster's tiles."""
    thread, block = cute.arch.thread_idx()[0], cute.arch.block_idx()[0]
    rank = cute.arch.block_idx_in_cluster()
    memory = cutlass.memory.SmemAllocator()
    layout = cute.make_layout((ROWS, COLUMNS, STAGES), stride=(COLUMNS, 1, ROWS * COLUMNS))
    stages = memory.allocate_tensor(cutlass.Float32, layout, 128)
    cluster = cute.make_layout((1, 2, 1, 1))
    ring = pipeline.PipelineTmaAsync.create(
        barrier_storage=memory.allocate_array(cutlass.Int64, 2 * STAGES),
        num_stages=STAGES,
        producer_group=pipeline.CooperativeGroup(pipeline.Agent.Thread),
        consumer_group=pipeline.CooperativeGroup(pipeline.Agent.Thread, 2 * 4),
        tx_count=4 * ROWS * COLUMNS,
        cta_layout_vmnk=cluster,
    )
    if cute.arch.make_warp_uniform(cute.arch.warp_idx()) == 4:
        tiles = cute.local_tile(source, (ROWS, COLUMNS), (None, block // 2))
        to, origin = cpasync.tma_partition(
            atom,
            rank,
            cute.make_layout(2),
            cute.group_modes(stages, 0, 2),
            cute.group_modes(tiles, 0, 2),
        )
        writing = pipeline.make_pipeline_state(pipeline.PipelineUserType.Producer, STAGES)
        for step in cutlass.range(STEPS):
            ring.producer_acquire(writing)
            cute.copy(
                atom,
                origin[None, step],
                to[None, writing.index],
                tma_bar_ptr=ring.producer_get_barrier(writing),
                mcast_mask=cute.make_layout_image_mask(cluster, (0, rank, 0, 0), mode=1),
            )
            writing.advance()
        ring.producer_tail(writing)
    else:
        reading = pipeline.make_pipeline_state(pipeline.PipelineUserType.Consumer, STAGES)
        row, column = thread // COLUMNS, thread % COLUMNS
        upper, lower = cutlass.Float32(0), cutlass.Float32(0)
        for _ in cutlass.range(STEPS):
            ring.consumer_wait(reading)
            upper += stages[row, column, reading.index]
            lower += stages[row + 4, column, reading.index]
            cute.arch.sync_warp()
            ring.consumer_release(reading)
            reading.advance()
        out[block, row, column] = upper * (block + 1)
        out[block, row + 4, column] = lower * (block + 1)


@cute.jit
def launch(source: cute.Tensor, out: cute.Tensor):
    atom, coordinates = cpasync.make_tiled_tma_atom(
        cpasync.CopyBulkTensorTileG2SMulticastOp(),
        source,
        cute.make_layout((ROWS, COLUMNS), stride=(COLUMNS, 1)),
        (ROWS, COLUMNS),
        num_multicast=2,
    )
    multicast(atom, coordinates, out).launch(
        grid=(4, 1, 1), block=(THREADS, 1, 1), cluster=(2, 1, 1), smem=SHARED_BYTES
    )


def compile_to_ptx():
    def tensor(*shape):
        order = tuple(reversed(range(len(shape))))
        return cute.runtime.make_fake_compact_tensor(
            cutlass.Float32, shape, stride_order=order, assumed_align=16
        )

    arguments = tensor(STEPS * ROWS, 2 * COLUMNS), tensor(4, ROWS, COLUMNS)
    return cute.compile(launch, *arguments, options="--gpu-arch sm_90a --keep-ptx").__ptx__
