// signal: SIGABRT
// kind: uncaught-exception
// message: port 70000 is out of range
// stack: open_port main
#include <stdexcept>
#include <string>
#include "keep.h"
KEEP int open_port(int port) {
  if (port > 65535) throw std::out_of_range("port " + std::to_string(port) + " is out of range"); // FAULT
  return port;
}
int main() { return open_port(OPAQUE(70000)) + 1; }
