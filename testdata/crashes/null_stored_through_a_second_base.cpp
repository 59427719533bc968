// kind: null-dereference
// culprit: view.node
// denies: changed since
// stack: serve main
#include "keep.h"
struct Node { int value; };
struct Shop { Node *first; };
struct Widget { virtual ~Widget() {} Node *node; };
struct Listener { virtual void reset() = 0; };
struct View : Widget, Listener { KEEP void reset() override { node = nullptr; } };
KEEP void notify(Listener *listener) { listener->reset(); }
KEEP int serve(Shop *shop) {
  View view;
  view.node = shop->first;
  notify(&view);
  return view.node->value + OPAQUE(shop)->first->value; // FAULT
}
int main() {
  Node node{1};
  Shop shop{&node};
  return serve(OPAQUE(&shop)) + 1;
}
