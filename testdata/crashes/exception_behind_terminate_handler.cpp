// kind: uncaught-exception
// message: std::logic_error: no closing brace
// stack: parse main
#include <cstdlib>
#include <stdexcept>
#include "keep.h"
KEEP int parse(int depth) {
  if (depth) throw std::logic_error("no closing brace"); // FAULT
  return depth;
}
int main() { std::set_terminate([] { std::abort(); }); return parse(OPAQUE(1)) + 1; }
