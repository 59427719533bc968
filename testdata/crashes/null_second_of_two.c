// kind: null-dereference
// access: read
// address: 0x8
// culprit: edge->to
// stack: span main
#include "keep.h"
struct point { long x, y; };
struct edge { struct point *from, *to; };
KEEP long span(struct edge *edge) {
  return edge->from->x * edge->to->y; // FAULT
}
int main(void) {
  struct point origin = {1, 2};
  struct edge edge = {&origin, 0};
  return span(OPAQUE(&edge)) + 1;
}
