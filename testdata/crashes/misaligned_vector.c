// only: x86_64
// kind: misaligned-access
// access: write
// culprit: out
// stack: clear main
#include "keep.h"
typedef float lanes __attribute__((vector_size(16)));
KEEP void clear(lanes *out) {
  *out = (lanes){1, 2, 3, 4}; // FAULT
}
int main(void) {
  _Alignas(16) char storage[64];
  clear(OPAQUE((lanes *)(storage + 4)));
  return 1;
}
