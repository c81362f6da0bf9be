// The last step of every kernel: the epilogue, which is elementwise work on a result, and the store.

GIVEN type Result;
GIVEN type Finished;
GIVEN int channel_count(PARAMS);
// guard.cl, if anything is watched.
GIVEN file guard;
GIVEN Finished epilogue(PARAMS, Result result, int row, int channel);
GIVEN void store_output(PARAMS, Finished value, int row, int channel);

INLINE void finish(PARAMS, Result result, int row, int channel) {
  store_output(ARGS, epilogue(ARGS, result, row, channel), row, channel);
}
