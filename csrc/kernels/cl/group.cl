// For kernels whose items cooperate, and that also run in groups of one, without local memory.
// They define the type Rows first, which holds a number for each of the group's rows.

#if GROUP > 1
#define SHARED local
#define WAIT_FOR_GROUP() barrier(CLK_LOCAL_MEM_FENCE)
#else
#define SHARED private
#define WAIT_FOR_GROUP()
#endif

INLINE int own_id(void) { return GROUP > 1 ? get_local_id(0) : 0; }

#define FAN (GROUP < 8 ? GROUP : GROUP < 256 ? 8 : 16)
// The vectors that `across_group` needs.
#define PARTS (FAN + GROUP)

INLINE Rows fold(bool maximum, Rows a, Rows b) { return maximum ? fmax(a, b) : a + b; }

// Gives every item the maximum or the sum of all their values.
INLINE Rows across_group(bool maximum, Rows value, SHARED Rows* parts) {
#if GROUP > 1
  const int id = own_id();
  parts[FAN + id] = value;
  WAIT_FOR_GROUP();
  if (id < FAN) {
    for (int i = FAN; i < GROUP; i += FAN) value = fold(maximum, value, parts[FAN + id + i]);
    parts[id] = value;
  }
  WAIT_FOR_GROUP();
  value = parts[0];
  for (int i = 1; i < FAN; ++i) value = fold(maximum, value, parts[i]);
#endif
  return value;
}
