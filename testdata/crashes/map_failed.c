// kind: unmapped-address
// culprit: header
// says: The pointer is -1
// stack: length main
#include <sys/mman.h>
#include "keep.h"
struct header { long magic, length; };
KEEP long length(struct header *header) {
  return header->length; // FAULT
}
int main(void) { return length(mmap(0, 4096, PROT_READ, MAP_PRIVATE, -1, 0)) + 1; }
