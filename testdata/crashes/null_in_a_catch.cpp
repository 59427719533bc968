// kind: null-dereference
// culprit: node | shop->first | none
// denies: changed since | shop->second
// stack: serve main
#include "keep.h"
struct Node { int value; };
struct Shop { Node *first, *second; };
KEEP void check(int count) { if (count > 0) throw 1; }
[[noreturn]] KEEP void fail(int count) { throw count; }
// The handler's code follows the call of `fail`, which is not the call that threw.
KEEP int serve(Shop *shop, int count) {
  Node *node = shop->first;
  try {
    check(count);
    node = shop->second;
    fail(count);
  } catch (...) {
    return node->value; // FAULT
  }
}
int main() {
  Node node{1};
  Shop shop{nullptr, &node};
  return serve(OPAQUE(&shop), OPAQUE(1)) + 1;
}
