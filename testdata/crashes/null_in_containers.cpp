// kind: null-dereference
// culprit: world.players[i].weapon | world.players[1].weapon
// stack: damage main
#include <memory>
#include <vector>
#include "keep.h"
struct Weapon { int range, damage; };
struct Player { long id; std::shared_ptr<Weapon> weapon; };
struct World { int tick; std::vector<Player> players; };
KEEP long damage(World &world, long i) {
  return world.players[i].weapon->damage + i; // FAULT
}
int main() { World world{1, {{}, {}}}; return damage(*OPAQUE(&world), OPAQUE(1L)) + 1; }
