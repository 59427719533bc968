// flags: -fPIC
// kind: null-dereference
// culprit: context.top
// stack: depth main
#include "keep.h"
struct scope { int id, depth; };
__thread struct { long count; struct scope *top; } context;
KEEP int depth(void) {
  return context.top->depth; // FAULT
}
int main(void) { OPAQUE(&context); return depth() + 1; }
