// kind: null-dereference
// culprit: this->inner
// denies: changed since | when it was read
// stack: Border::paint draw main
#include "keep.h"
struct View { virtual int paint() = 0; };
struct Border : View {
  View *inner;
  Border(View *inner) : inner(inner) {}
  // The outer border jumps to the inner one, which leaves a single frame.
  KEEP int paint() override {
    return inner->paint(); // FAULT
  }
};
struct Window { View *root; };
KEEP int draw(Window *window) { return window->root->paint() + (OPAQUE(window) != nullptr); }
int main() {
  Window window{new Border(new Border(nullptr))};
  return draw(OPAQUE(&window)) + 1;
}
