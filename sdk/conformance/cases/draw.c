#include "sdk/conformance/cases/draw.h"

// SplitMix64.
uint64_t random_next(uint64_t *state) {
  uint64_t bits = *state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

int64_t random_between(uint64_t *state, int64_t low, int64_t high) {
  const uint64_t count = (uint64_t)high - (uint64_t)low + 1, bits = random_next(state);
  return high < low ? low : (int64_t)((uint64_t)low + (count ? bits % count : bits));
}

double random_fraction(uint64_t *state) { return (double)(random_next(state) >> 11) * 0x1p-53; }

int64_t draw_proposed(draw *self, int64_t low, int64_t high, int64_t proposal) {
  choices *record = self->record;
  if (record->count == MAX_CHOICES) return low;
  const uint64_t span = high < low ? 0 : (uint64_t)high - (uint64_t)low;
  uint64_t choice = proposal < low ? 0 : (uint64_t)proposal - (uint64_t)low;
  if (self->script) {
    choice = record->count < self->script->count ? self->script->values[record->count] : 0;
  }
  if (choice > span) choice = span;
  record->values[record->count++] = choice;
  return (int64_t)((uint64_t)low + choice);
}

// The first choices of a case tend to be ranks, which are what the least flavour lowers.
int64_t draw_integer(draw *self, int64_t low, int64_t high) {
  const bool is_lowest = self->flavour == FLAVOUR_LEAST && random_between(&self->random, 0, 3) > 0;
  return draw_proposed(self, low, high, is_lowest ? low : random_between(&self->random, low, high));
}

static int64_t propose_size(draw *self, int64_t high) {
  static const int64_t odd[] = {1, 3, 5, 7, 9, 13, 15, 17, 31, 33, 63, 65, 67, 129};
  static const int64_t even[] = {8, 16, 32, 64};
  uint64_t *random = &self->random;
  int64_t size = random_between(random, 1, self->flavour == FLAVOUR_PLANNED ? 3 : 5);
  if (self->flavour == FLAVOUR_LEAST) return 1;
  if (self->flavour == FLAVOUR_PLANNED) return size;

  if (self->flavour == FLAVOUR_ODD || random_between(random, 0, 3) == 0) {
    const int64_t wider = self->flavour == FLAVOUR_SMALL
                              ? even[random_next(random) % (sizeof even / sizeof *even)]
                              : odd[random_next(random) % (sizeof odd / sizeof *odd)];
    if (wider <= self->room && wider <= high) size = wider;
  }
  if (size > high) size = random_between(random, 1, high);
  self->room = self->room > size ? self->room / size : 1;
  return size;
}

static int64_t record_size(draw *self, int64_t low, size_slot proposal) {
  const int index = self->drawn.count;
  if (self->largest_size && self->largest_size < proposal.high) proposal.high = self->largest_size;
  if (self->plan && index < self->plan->count) proposal.size = self->plan->slots[index].size;
  if (self->flavour == FLAVOUR_EMPTY && !low) {
    const bool is_its_turn = self->sizes_before_zero-- == 0;
    if (is_its_turn || (self->shows_flavour && random_between(&self->random, 0, 7) == 0))
      proposal.size = 0;
  }
  const int64_t size = proposal.size = draw_proposed(self, low, proposal.high, proposal.size);
  if (index < MAX_PLANNED_SIZES) self->drawn.slots[self->drawn.count++] = proposal;
  self->shows_flavour |= !size;
  return self->is_tiny && size > low && size > 1 ? (low > 1 ? low : 1) : size;
}

int64_t draw_size(draw *self, int64_t low, int64_t high) {
  return record_size(self, low, (size_slot){propose_size(self, high), high, false});
}

int64_t draw_ragged_size(draw *self, int64_t low, int64_t longest) {
  const bool is_ragged = self->flavour <= FLAVOUR_ODD && random_between(&self->random, 0, 2) == 0;
  const int64_t size =
      is_ragged ? random_between(&self->random, 1, longest) : propose_size(self, longest);
  return record_size(self, low, (size_slot){size, LARGEST_SIZE, false});
}

void draw_sizes(draw *self, int64_t low, int64_t count, int64_t *out_sizes) {
  const int64_t first = random_between(&self->random, 0, count - 1);
  for (int64_t i = 0; i < count; i++) {
    out_sizes[(first + i) % count] = propose_size(self, LARGEST_SIZE);
  }

  for (int64_t i = 0; i < count; i++) {
    out_sizes[i] = record_size(self, low, (size_slot){out_sizes[i], LARGEST_SIZE, i < count - 2});
  }
}
