// The offset of the slice that index number i selects. An index out of range reads slice 0 and
// fails the run.
#define TAKE_SLICE(offset, i)                                  \
  index_type JOIN(offset, _index) = index_at((i) * INDEX_STRIDE); \
  if (JOIN(offset, _index) < 0) JOIN(offset, _index) += LIMIT;    \
  if (JOIN(offset, _index) < 0 || JOIN(offset, _index) >= LIMIT) { \
    JOIN(offset, _index) = 0;                                  \
    fault_set();                                               \
  }                                                            \
  const int offset = (int)JOIN(offset, _index) * AXIS_STRIDE

KERNEL {
  TAKE_ROW_AND_CHANNEL;
  const int at = in_row(row);
#if ALONG_CHANNELS
  in_type lanes[4];
  UNROLL for (int lane = 0; lane < 4; ++lane) {
    TAKE_SLICE(slice, min(channel + lane, CHANNELS - 1));
    lanes[lane] = in_at(at + slice);
  }
  EMIT(vload4(0, lanes), row, channel);
#else
  TAKE_SLICE(slice, index_number(row));
  EMIT(in_quad(at + slice, channel), row, channel);
#endif
}
