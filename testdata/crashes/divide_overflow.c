// only: x86_64
// signal: SIGFPE
// kind: divide-overflow
// stack: scale main
#include <limits.h>
#include "keep.h"
KEEP int scale(int value, int by) {
  return value / by; // FAULT
}
int main(void) { return scale(OPAQUE(INT_MIN), OPAQUE(-1)) + 1; }
