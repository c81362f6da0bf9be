// For kernels in which a group computes a few whole rows, each a weighted sum of the lines of a
// matrix. A vector holds one number for every row, so each line is loaded once for all of them.
// Neighbouring items take neighbouring quads of a line, and planes of items share out the lines.

GIVEN int ROWS;
GIVEN type Rows;
GIVEN int LINE_QUADS;
GIVEN int line_stride(PARAMS);
GIVEN float4 load_line(PARAMS, int at, int channel);

#include "group.cl"

#define PLANE (LINE_QUADS < GROUP ? LINE_QUADS : GROUP)
#define PLANES (GROUP / PLANE)
#define OWN_QUADS ((LINE_QUADS + PLANE - 1) / PLANE)
// The vectors that `share_sums` writes.
#define SHARED_SUMS (PLANES * LINE_QUADS * 4)

INLINE int own_plane(void) { return (uint)own_id() / PLANE; }
INLINE int own_quad(int i) { return (uint)own_id() % PLANE + i * PLANE; }
INLINE bool has_quad(int i) { return own_plane() < PLANES && own_quad(i) < LINE_QUADS; }

// Writes a quad of one row into an array of vectors, which has one for each channel.
INLINE void put_quad(SHARED Rows* vectors, int row, int channel, float4 value) {
  SHARED float* first = (SHARED float*)(vectors + channel) + row;
  first[0] = value.s0;
  first[ROWS] = value.s1;
  first[2 * ROWS] = value.s2;
  first[3 * ROWS] = value.s3;
}

INLINE float4 get_quad(SHARED const Rows* vectors, int row, int channel) {
  SHARED const float* first = (SHARED const float*)(vectors + channel) + row;
  return (float4)(first[0], first[ROWS], first[2 * ROWS], first[3 * ROWS]);
}

INLINE void clear_sums(Rows sums[4 * OWN_QUADS]) {
  for (int i = 0; i < 4 * OWN_QUADS; ++i) sums[i] = 0;
}

// A large group of few rows has the registers to keep more loads waiting.
#if GROUP >= 384 && ROWS <= 2
#define LINES_IN_FLIGHT 8
#else
#define LINES_IN_FLIGHT 4
#endif

// An item that is alone takes two quads at once, or it would wait for each of its sums.
#define STRIP (GROUP == 1 && LINE_QUADS % 2 == 0 ? 2 : 1)

// Multiplies the item's sums by `decay`, and adds its share of the lines that start at `at`.
INLINE void mix_lines(PARAMS, Rows sums[4 * OWN_QUADS], Rows decay, SHARED const Rows* weights,
                      int at, int count) {
  for (int i = 0; i < OWN_QUADS; i += STRIP) {
    if (!has_quad(i)) continue;
    Rows strip[4 * STRIP];
    UNROLL for (int j = 0; j < 4 * STRIP; ++j) strip[j] = decay * sums[4 * i + j];
    UNROLL_BY(LINES_IN_FLIGHT) for (int line = own_plane(); line < count; line += PLANES) {
      const Rows weight = weights[line];
      UNROLL for (int j = 0; j < STRIP; ++j) {
        const float4 value = load_line(ARGS, at + line * line_stride(ARGS), 4 * own_quad(i + j));
        strip[4 * j] += weight * value.s0;
        strip[4 * j + 1] += weight * value.s1;
        strip[4 * j + 2] += weight * value.s2;
        strip[4 * j + 3] += weight * value.s3;
      }
    }
    UNROLL for (int j = 0; j < 4 * STRIP; ++j) sums[4 * i + j] = strip[j];
  }
}

INLINE void share_sums(const Rows sums[4 * OWN_QUADS], SHARED Rows* all) {
  for (int i = 0; i < OWN_QUADS; ++i) {
    if (!has_quad(i)) continue;
    const int first = 4 * (own_plane() * LINE_QUADS + own_quad(i));
    UNROLL for (int lane = 0; lane < 4; ++lane) all[first + lane] = sums[4 * i + lane];
  }
}

// A quad of one row, from the shared sums of all planes.
INLINE float4 mixed_quad(SHARED const Rows* all, int row, int channel) {
  float4 total = 0;
  for (int plane = 0; plane < PLANES; ++plane) {
    total += get_quad(all, row, 4 * plane * LINE_QUADS + channel);
  }
  return total;
}
