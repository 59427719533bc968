// kind: null-dereference
// culprit: board->cells[row][column].piece
// stack: rank_at main
#include "keep.h"
struct piece { int colour, rank; };
struct cell { long x, y; struct piece *piece; };
struct board { long turn; struct cell cells[3][5]; };
KEEP long rank_at(struct board *board, long row, long column) {
  return board->cells[row][column].piece->rank + row * column; // FAULT
}
int main(void) { return rank_at(OBJECT(struct board, 0), OPAQUE(2L), OPAQUE(3L)) + 1; }
