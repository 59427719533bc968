// kind: null-dereference
// access: read
// address: 0x18
// culprit: address
// stack: zip_of main
#include "keep.h"
struct address { char street[24]; int zip; };
KEEP int zip_of(struct address *address) {
  return address->zip; // FAULT
}
int main(void) { return zip_of(OPAQUE((struct address *)0)) + 1; }
