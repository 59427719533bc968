// kind: trap
// stack: decode main
#include "keep.h"
KEEP int decode(int opcode) {
  if (opcode > 3) __builtin_trap(); // FAULT
  return opcode * 2;
}
int main(void) { return decode(OPAQUE(9)) + 1; }
