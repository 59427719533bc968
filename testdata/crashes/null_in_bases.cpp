// kind: null-dereference
// culprit: this->Base::log
// stack: Derived::level main
#include "keep.h"
struct Log { int id, level; };
struct Base { long id = 1; Log *log = nullptr; };
struct Derived : virtual Base {
  Log *log = nullptr;
  KEEP int level() {
    return Base::log->level; // FAULT
  }
};
int main() { Derived derived; return OPAQUE(&derived)->level() + 1; }
