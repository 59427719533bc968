// kind: null-dereference
// access: read
// address: 0x100000
// culprit: frame
// stack: checksum_of main
#include "keep.h"
struct frame { char pixels[1 << 20]; int checksum; };
KEEP int checksum_of(struct frame *frame) {
  return frame->checksum; // FAULT
}
int main(void) { return checksum_of(OPAQUE((struct frame *)0)) + 1; }
