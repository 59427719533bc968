// kind: null-dereference
// culprit: list->head | first->next | none
// stack: advance main
#include "keep.h"
struct node { long value; struct node *next; };
struct list { struct node *head; };
KEEP long advance(struct list *list) {
  struct node *first = list->head;
  list->head = first->next;
  return list->head->value; // FAULT
}
int main(void) {
  static struct node only = {1, 0};
  return advance(OBJECT(struct list, &only)) + 1;
}
