// kind: null-dereference
// denies: changed since | shop->second
// stack: Guard::~Guard serve main
#include "keep.h"
struct Node { int value; };
struct Shop { Node *first, *second; };
volatile int sink;
struct Guard {
  Node *node;
  ~Guard() {
    sink = node->value; // FAULT
  }
};
KEEP void check(int count) { if (count > 0) throw 1; }
KEEP Node *pick(Shop *shop) { return shop->first; }
// The destructor's code follows the `throw`, which was never reached.
KEEP void serve(Shop *shop, int count) {
  Guard guard{pick(shop)};
  check(count);
  guard.node = shop->second;
  throw 3;
}
int main() {
  Node node{1};
  Shop shop{nullptr, &node};
  try { serve(OPAQUE(&shop), OPAQUE(1)); } catch (...) {}
}
