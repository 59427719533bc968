// kind: null-dereference
// access: read
// culprit: this | shop.cart
// stack: Cart::total checkout main
#include <memory>
#include "keep.h"
struct Cart {
  long items = 0, price = 0;
  KEEP long total() const {
    return items * price; // FAULT
  }
};
struct Shop { int id = 1; std::unique_ptr<Cart> cart; };
KEEP long checkout(Shop &shop) { return shop.cart->total() + 1; }
int main() { Shop shop; return checkout(*OPAQUE(&shop)) + 1; }
