// An epilogue on its own: elementwise work, or a strided copy.

#include "output.cl"
#include "quads.cl"

KERNEL {
  if ((int)get_global_id(0) >= quad_count(ARGS)) return;
  const Place place = place_of(ARGS, get_global_id(0));
  finish(ARGS, (Result)0, place.row, place.channel);
}
