// kind: null-dereference
// says: in the destructor that the compiler wrote for Order. Line 7 is only where Order is declared
// stack: Order::~Order main
#include <memory>
#include "keep.h"
struct Item { virtual ~Item() = default; };
struct Order { std::unique_ptr<Item> item; };
int main() { Order order; order.item.reset(OPAQUE((Item *)8)); return 1; }
