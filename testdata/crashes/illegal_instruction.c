// only: x86_64
// kind: illegal-instruction
// says: it needs XOP
// stack: rotate main
#include "keep.h"
/* Only AMD's Bulldozer family ever had this instruction. */
KEEP int rotate(void) {
  __asm__ volatile("vprotd $1, %xmm0, %xmm0"); // FAULT
  return OPAQUE(0);
}
int main(void) { return rotate() + 1; }
