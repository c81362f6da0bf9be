// For matvec.cl: the row is loaded as it is needed.

typedef int Row;
#define PREPARE_ROW(name) const Row name = tap_offset(ARGS, origin_of(ARGS, first_row()), 0)

INLINE float4 load_row(PARAMS, Row at, int channel) { return load_tap(ARGS, at, channel); }
