// For product.cl, where a row has no window: its origin is the offset of its only tap.

#define TAPS 1
typedef int Origin;

INLINE int first_tap(PARAMS) { return 0; }
INLINE int end_tap(PARAMS) { return 1; }
INLINE int tap_offset(PARAMS, Origin origin, int tap) { return origin; }
