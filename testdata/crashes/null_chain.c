// kind: null-dereference
// access: read
// address: 0x18
// culprit: order->customer->address
// stack: zip_of ship main
#include "keep.h"
struct address { char street[24]; int zip; };
struct customer { long id; struct address *address; };
struct order { long id; double total; struct customer *customer; };
KEEP int zip_of(struct order *order) {
  return order->customer->address->zip; // FAULT
}
KEEP int ship(struct order *order) { return zip_of(order) + 1; }
int main(void) {
  struct customer customer = {7, 0};
  struct order order = {1, 9.5, &customer};
  return ship(OPAQUE(&order)) + 1;
}
