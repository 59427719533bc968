// kind: null-dereference
// access: write
// culprit: handle->references
// stack: retain main
#include "keep.h"
struct handle { long id, *references; };
KEEP long retain(struct handle *handle) {
  return __atomic_fetch_add(handle->references, 1, __ATOMIC_SEQ_CST) + 1; // FAULT
}
int main(void) { return retain(OBJECT(struct handle, 1)) + 1; }
