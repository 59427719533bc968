// kind: unmapped-address
// access: read
// culprit: index->pages
// stack: first_page main
#include <sys/mman.h>
#include "keep.h"
struct index { long count; long *pages; };
KEEP long first_page(struct index *index) {
  return index->pages[0]; // FAULT
}
int main(void) {
  char *region = mmap(0, 3 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(region, 3 << 20);
  struct index index = {1, (long *)(region + (1 << 20))};
  return first_page(OPAQUE(&index)) + 1;
}
