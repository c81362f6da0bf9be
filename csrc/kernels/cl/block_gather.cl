// For block.cl: the input is one pixel, the sum or the mean of an image's rows. The items share them
// out in planes, whose sums lie where the hidden pixels will.

GIVEN int gathered_rows(PARAMS);
GIVEN int gathered_channels(PARAMS);
GIVEN int gathering_planes(PARAMS);
GIVEN float gathered_share(PARAMS);
GIVEN float4 load_input(PARAMS, int row, int channel);
GIVEN float4 finish_gathering(PARAMS, float4 result, int row, int channel);

INLINE void read_input(PARAMS, local float4* space) {
  const Divisor quads = input_quads(ARGS);
  const int planes = gathering_planes(ARGS);
  const int rows = gathered_rows(ARGS);
  local float4* const sums = space + starts(ARGS).hidden;
  FOR_EACH_JOB(job, planes * quads.value) {
    enum { AT_ONCE = 8 };
    const Cell cell = cell_of(job, quads);
    float4 sum = 0;
    UNROLL_BY(1) for (int first = cell.line; first < rows; first += AT_ONCE * planes) {
      float4 terms[AT_ONCE];
      // Loading regardless lets all these loads be in flight at once.
      UNROLL for (int i = 0; i < AT_ONCE; ++i) {
        const int row = min(first + i * planes, rows - 1);
        terms[i] = load_input(ARGS, own_image() * rows + row, 4 * cell.column);
      }
      UNROLL for (int i = 0; i < AT_ONCE; ++i) sum += first + i * planes < rows ? terms[i] : 0.0f;
    }
    sums[job] = sum;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_EACH_JOB(column, quads.value) {
    const float4 result = long_total(sums + column, planes, quads.value) * gathered_share(ARGS);
    const float4 value = finish_gathering(ARGS, result, own_image(), 4 * column);
    const int4 channels = 4 * column + (int4)(0, 1, 2, 3);
    space[starts(ARGS).input + column] = select((float4)0, value, channels < gathered_channels(ARGS));
  }
}
