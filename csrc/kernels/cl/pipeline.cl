// For conv_pipelined.cl and conv_tensor_pipeline.cl: a ring of stages in local memory, which the
// group fills with pixels while it multiplies. Local memory is counted in chunks of 16 bytes.
// The kernel defines CHUNK_QUADS, the number of quads in one.

// A stage is this many quads deep. Quads are numbered through all the taps.
GIVEN int STAGE;
GIVEN int STAGES;
GIVEN Divisor quads_per_tap(PARAMS);
// Whether chunks are copied without passing through registers. That takes ptx.cl.
GIVEN int ASYNCHRONOUS;
GIVEN file instructions;
GIVEN global const void* pixel_address(PARAMS, int at);

#define ROW_CHUNKS (STAGE / CHUNK_QUADS)
#define PIXEL_CHUNKS (GROUP_ROWS * ROW_CHUNKS)
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

// The chunks of a row are permuted, so that one chunk of eight adjacent rows covers all the banks.
INLINE uint pixel_chunk(uint row, uint chunk) {
  const uint twist = ROW_CHUNKS < 8 ? row * ROW_CHUNKS / 8 % ROW_CHUNKS : row % 8;
  return row * ROW_CHUNKS + (chunk ^ twist);
}

// An item's copy i is chunk copied_chunk(i) of a stage's pixels or weights, if it has that many.
#define COPIES_FOR(chunks) (((chunks) + GROUP - 1) / GROUP)
#define PIXEL_COPIES COPIES_FOR(PIXEL_CHUNKS)

INLINE uint copied_chunk(int i) { return (uint)get_local_id(0) + i * GROUP; }
INLINE bool copies(int i, int chunks) { return (i + 1) * GROUP <= chunks || copied_chunk(i) < chunks; }
INLINE uint copied_row(int i) { return copied_chunk(0) / ROW_CHUNKS + i * (GROUP / ROW_CHUNKS); }
INLINE uint pixel_target(int i) { return pixel_chunk(copied_row(i), copied_chunk(0) % ROW_CHUNKS); }

INLINE int begin_quad(PARAMS) { return first_tap(ARGS) * quads_per_tap(ARGS).value; }
INLINE int end_quad(PARAMS) { return end_tap(ARGS) * quads_per_tap(ARGS).value; }
INLINE int next_stage(int stage) { return stage + 1 < STAGES ? stage + 1 : 0; }

INLINE void find_origins(PARAMS, Origin origins[PIXEL_COPIES]) {
  UNROLL for (int i = 0; i < PIXEL_COPIES; ++i) origins[i] = origin_of(ARGS, first_row() + copied_row(i));
}

// Where in its rows an item copies from, for the stage that starts at quad `first`.
typedef struct {
  int tap, channel, is_needed;
} Source;

INLINE Source source_of(PARAMS, int first) {
  const Divisor tap_quads = quads_per_tap(ARGS);
  const int position = first + copied_chunk(0) % ROW_CHUNKS * CHUNK_QUADS;
  const int tap = TAPS > 1 ? divide(position, tap_quads) : 0;
  const int is_needed = (TAPS == 1 || position >= begin_quad(ARGS)) & (position < end_quad(ARGS));
  return (Source){tap, 4 * (position - tap * tap_quads.value), is_needed};
}

#if ASYNCHRONOUS
// Quads that the group does not need become zero.
INLINE void copy_pixels(PARAMS, const Origin origins[PIXEL_COPIES], int first, local uint4* stage) {
  const Source source = source_of(ARGS, first);
  UNROLL for (int i = 0; i < PIXEL_COPIES; ++i) {
    const int at = tap_offset(ARGS, origins[i], source.tap);
    const bool is_zero = !source.is_needed | (at == OUTSIDE);
    if (copies(i, PIXEL_CHUNKS)) {
      start_copy(stage + pixel_target(i), pixel_address(ARGS, is_zero ? 0 : at + source.channel), is_zero);
    }
  }
}
#else
#define AWAIT_COPIES(batches_left)
#endif

// After this, the oldest stage is whole, and the one before it is free.
INLINE void await_stage(void) {
  AWAIT_COPIES(STAGES - 2);
  barrier(CLK_LOCAL_MEM_FENCE);
}
