// kind: null-call
// culprit: device->flush
// stack: sync_device main
#include "keep.h"
struct device { int id; int (*flush)(void); };
KEEP int sync_device(struct device *device) {
  return device->flush(); // FAULT
}
int main(void) { return sync_device(OBJECT(struct device, 1)) + 1; }
