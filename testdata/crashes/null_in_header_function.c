// kind: null-dereference
// culprit: options->port
// stack: port_of main
#include <stdlib.h>
#include "keep.h"
struct options { long verbose; const char *port; };
KEEP int port_of(struct options *options) {
  return atoi(options->port) + options->verbose; // FAULT
}
int main(void) { return port_of(OBJECT(struct options, 0)) + 1; }
