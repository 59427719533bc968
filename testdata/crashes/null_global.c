// kind: null-dereference
// access: read
// address: 0x4
// culprit: config.limits
// stack: max_depth main
#include "keep.h"
struct limits { int width, depth; };
struct { const char *name; struct limits *limits; } config = {"default", 0};
KEEP int max_depth(void) {
  return config.limits->depth; // FAULT
}
int main(void) { OPAQUE(&config); return max_depth() + 1; }
