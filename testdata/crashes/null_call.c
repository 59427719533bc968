// kind: null-call
// access: execute
// address: 0x0
// culprit: device->ops->flush
// stack: sync_device main
#include "keep.h"
struct device;
struct ops { int (*open)(struct device *); int (*flush)(struct device *); };
struct device { int id; struct ops *ops; };
KEEP int sync_device(struct device *device) {
  return device->ops->flush(device) + 1; // FAULT
}
int main(void) {
  struct ops ops = {0, 0};
  struct device device = {1, &ops};
  return sync_device(OPAQUE(&device)) + 1;
}
