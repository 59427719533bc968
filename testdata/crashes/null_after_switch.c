// kind: null-dereference
// culprit: chosen | menu->soup
// stack: price main
#include "keep.h"
struct dish { long id, price; };
struct menu { struct dish *bread, *fish, *salad, *soup, *cake, *tea; };
KEEP void note(int course) { OPAQUE(course); }
KEEP long price(struct menu *menu, int course) {
  struct dish *chosen = menu->tea;
  switch (course) {
    case 0: note(7); chosen = menu->bread; break;
    case 1: note(9); chosen = menu->fish; break;
    case 2: note(1); chosen = menu->salad; break;
    case 3: note(4); chosen = menu->soup; break;
    case 4: note(2); chosen = menu->cake; break;
  }
  return chosen->price + course; // FAULT
}
int main(void) { return price(OBJECT(struct menu, 0), OPAQUE(3)) + 1; }
