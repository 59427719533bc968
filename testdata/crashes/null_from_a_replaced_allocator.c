// kind: null-dereference
// culprit: allocate()
// denies: malloc()
// stack: serve main
#include <stdlib.h>
#include "keep.h"
struct node { int value; };
KEEP void *_from_pool(size_t size) { return OPAQUE((void *)0); }
void *(*allocate)(size_t) = malloc;
KEEP int serve(void) {
  return ((struct node *)allocate(4))->value; // FAULT
}
int main(void) { allocate = _from_pool; return serve() + 1; }
