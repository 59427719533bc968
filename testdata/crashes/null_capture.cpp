// kind: null-dereference
// culprit: config
// stack: operator() main
#include "keep.h"
struct Config { int id, scale; };
int main() {
  Config *config = OPAQUE((Config *)nullptr);
  auto scaled = [&](int value) KEEP {
    return config->scale * value; // FAULT
  };
  return (*OPAQUE(&scaled))(OPAQUE(2)) + 1;
}
