// kind: null-dereference
// access: read
// address: 0x0
// culprit: this->shape
// stack: Layer::area main
#include "keep.h"
struct Shape { virtual ~Shape() = default; virtual long area() const = 0; };
struct Named { const char *name = "top"; };
struct Layer : Named {
  Shape *shape = nullptr;
  KEEP long area() const {
    return shape->area() + 1; // FAULT
  }
};
int main() { Layer layer; return OPAQUE(&layer)->area() + 1; }
