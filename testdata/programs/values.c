enum colour { RED, GREEN };
struct point { int x, y; };
struct box { struct point corner; int depth : 5; unsigned open : 1; char label[8]; };

int draw(int count, double ratio, const char *title, int *out) {
  char initial = 'q';
  enum colour colour = GREEN;
  struct box box = {{1, 2}, -2, 1, "lid"};
  int primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
  *out = count;
  int not_set_yet = primes[count] + box.depth;
  return not_set_yet;
}

int main(void) { return draw(-3, 0.25, "tab\there", 0); }
