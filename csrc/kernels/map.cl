// A tail on its own: elementwise work, or a strided copy.
KERNEL {
  TAKE_ROW_AND_CHANNEL;
  EMIT(0, row, channel);
}
