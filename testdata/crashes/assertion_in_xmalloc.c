// kind: assertion-failure
// message: free_bytes >= size
// stack: take main
#include <assert.h>
#include "keep.h"
KEEP long take(long free_bytes, long size) {
  assert(free_bytes >= size); // FAULT
  return size;
}
int main(void) { return take(OPAQUE(1L), OPAQUE(2L)) + 1; }
