// kind: null-dereference
// denies: <make> | make()
// stack: Guard::~Guard serve main
#include "keep.h"
struct Node { int value; };
volatile int sink;
struct Guard {
  Node *node;
  __attribute__((always_inline)) ~Guard() {
    sink = node->value; // FAULT
  }
};
KEEP Node *make() { return new Node; }
[[noreturn]] KEEP void fail(Node **out) { *out = nullptr; throw 1; }
KEEP int parse(Node **out, int count) { if (count > 0) fail(out); return count + 1; }
KEEP int serve(int count) {
  Guard guard{make()};
  return parse(&guard.node, count);
}
int main() {
  try { return serve(OPAQUE(1)) + 1; } catch (...) {}
}
