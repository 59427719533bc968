// only: x86_64
// kind: divide-by-zero
// culprit: range->high - range->low
// stack: scale main
#include "keep.h"
struct range { long low, high; };
KEEP long scale(struct range *range, long value) {
  return value / (range->high - range->low); // FAULT
}
int main(void) { return scale(OBJECT(struct range, 5, 5), OPAQUE(9L)) + 1; }
