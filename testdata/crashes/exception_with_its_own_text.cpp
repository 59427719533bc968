// kind: uncaught-exception
// message: ParseError: no closing brace in this rather long document
// stack: parse main
#include <exception>
#include <string>
#include "keep.h"
struct Located { virtual ~Located() = default; long line = 3; };
struct ParseError : Located, std::exception {
  std::string text = "no closing brace in this rather long document";
  const char *what() const noexcept override { return text.c_str(); }
};
KEEP int parse(int depth) {
  if (depth) throw ParseError(); // FAULT
  return depth;
}
int main() { return parse(OPAQUE(1)) + 1; }
