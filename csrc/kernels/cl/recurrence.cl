// A recurrent layer's whole loop through time. A group takes one batch row in one direction, and
// keeps its states in local memory. Each stage of a step multiplies one vector by a matrix, and then
// updates the vectors from that product.

#include "output.cl"

GIVEN int STAGES;
// The states, and then what a stage leaves for later ones.
GIVEN int VECTORS;
// Room, in floats, for a vector and for a stage's partial sums.
GIVEN int VECTOR_ROOM;
GIVEN int SUMS_ROOM;
// How many of the states are stored after each step.
GIVEN int KEPT;

// A device without local memory runs groups of one item.
#if GROUP > 1
#define SHARED local
#define MEET() barrier(CLK_LOCAL_MEM_FENCE)
#else
#define SHARED private
#define MEET()
#endif

typedef struct {
  int time, direction, batch;
} Moment;

typedef struct {
  // Of the product: the vector that is multiplied, its size, and the quads of a matrix row.
  int vector, depth;
  Divisor quads;
  // So many items share the sum for each quad.
  int lanes;
  // Of the vectors that the stage updates.
  int size;
} Stage;

INLINE float4 load_vector(SHARED const float* vectors, int vector, int channel) {
  return vload4(0, vectors + vector * VECTOR_ROOM + channel);
}

INLINE void store_vector(SHARED float* vectors, int vector, int channel, int size, float4 value) {
  const int4 is_inside = channel + (int4)(0, 1, 2, 3) < size;
  vstore4(select((float4)0, value, is_inside), 0, vectors + vector * VECTOR_ROOM + channel);
}

INLINE float4 load_product(SHARED const float* sums, Stage stage, int column) {
  float4 total = vload4(0, sums + column);
  for (int lane = 1; lane < stage.lanes; ++lane) total += vload4(lane * stage.quads.value, sums + column);
  return total;
}

// The lanes past the last channel may hold any index.
INLINE int4 table_index(int4 index, int size) {
  return clamp(index + ((index < 0) & size), (int4)0, (int4)(size - 1));
}

GIVEN int step_count(PARAMS);
GIVEN int runs_backwards(PARAMS);
GIVEN Stage stage_of(PARAMS, int number);
GIVEN float4 load_weights(PARAMS, int number, int direction, int row, int column);
GIVEN float4 first_value(PARAMS, int vector, Moment now, int channel);
GIVEN void update(PARAMS, int number, Stage stage, Moment now, int channel, SHARED const float* sums, SHARED float* vectors);

INLINE void multiply(PARAMS, int number, Stage stage, int direction, SHARED const float* vectors,
                     SHARED float* sums) {
  SHARED const float* vector = vectors + stage.vector * VECTOR_ROOM;
  for (int job = get_local_id(0); job < stage.lanes * stage.quads.value; job += GROUP) {
    const int lane = divide(job, stage.quads);
    const int column = 4 * (job - lane * stage.quads.value);
    float4 sum = 0;
    UNROLL_BY(4)
    for (int row = lane; row < stage.depth; row += stage.lanes) {
      sum += vector[row] * load_weights(ARGS, number, direction, row, column);
    }
    vstore4(sum, job, sums);
  }
}

KERNEL {
  SHARED float vectors[VECTORS * VECTOR_ROOM];
  SHARED float sums[SUMS_ROOM];
  const int first = 4 * get_local_id(0);
  Moment now = {0, get_group_id(1), get_group_id(0)};
  const bool backwards = runs_backwards(ARGS) || now.direction > 0;

  for (int c = first; c < VECTOR_ROOM; c += 4 * GROUP) {
    UNROLL for (int i = 0; i < VECTORS; ++i) {
      store_vector(vectors, i, c, VECTOR_ROOM, first_value(ARGS, i, now, c));
    }
  }
  MEET();

  for (int step = 0; step < step_count(ARGS); ++step) {
    now.time = backwards ? step_count(ARGS) - 1 - step : step;
    UNROLL for (int number = 0; number < STAGES; ++number) {
      const Stage stage = stage_of(ARGS, number);
      multiply(ARGS, number, stage, now.direction, vectors, sums);
      MEET();
      for (int c = first; c < stage.size; c += 4 * GROUP) update(ARGS, number, stage, now, c, sums, vectors);
      MEET();
    }
    const int row = (now.time * (int)get_num_groups(1) + now.direction) * (int)get_num_groups(0) + now.batch;
    for (int c = first; c < channel_count(ARGS); c += 4 * GROUP) {
      UNROLL for (int i = 0; i < KEPT; ++i) finish(ARGS, load_vector(vectors, i, c), row * KEPT + i, c);
    }
  }
}
