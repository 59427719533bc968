// kind: null-dereference
// access: write
// address: 0x8
// culprit: session->stats
// stack: record main
#include "keep.h"
struct stats { long opened, bytes; };
struct session { int fd; struct stats *stats; };
KEEP void record(struct session *session, long bytes) {
  session->stats->bytes = bytes; // FAULT
}
int main(void) {
  struct session session = {3, 0};
  record(OPAQUE(&session), OPAQUE(512L));
  return 1;
}
