#include <assert.h>
struct Callback { long pad[2]; void (*manager)(Callback*);
  __attribute__((always_inline)) ~Callback() { if (manager) manager(this); } };
struct Builder { Callback *begin; long n; };
__attribute__((noinline)) void destroy_all(Builder *b) {
  register Callback *p asm("rbp") = b->begin;
  for (long i = 0; i < b->n; i++, p++) { asm volatile("" : "+r"(p)); p->~Callback(); }
}
extern "C" int run_passes(long junk) { Builder b{(Callback*)junk, 2}; destroy_all(&b); return b.n; }
extern "C" int check_width(int n) { assert(n > 0 && "need a positive width"); return n; }
