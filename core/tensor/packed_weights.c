#include "core/tensor/packed_weights.h"

#include <sys/mman.h>

#include "core/base/host_memory.h"
#include "core/base/mutex.h"
#include "core/tensor/budget.h"

enum { ALIGNMENT = 64, BUCKET_BITS = 10, SAMPLES = 256 };

struct packed_weight {
  char *data;
  uint64_t bytes, hash;
  int64_t references;  // Zero until it is in the table.
  packed_weight *next;
};

static mutex table_lock;
static packed_weight *buckets[1 << BUCKET_BITS];

// A large one has pages of its own, so that a duplicate goes back to the system at once.
packed_weight *packed_weight_new(uint64_t bytes) {
  packed_weight *self = calloc(1, sizeof *self);
  if (!self) return NULL;
  self->bytes = bytes;
  if (bytes < LARGE_BYTES) {
    self->data = aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 1) * ALIGNMENT);
    if (self->data) memset(self->data, 0, bytes);
  } else if (budget_has_room(NULL, bytes)) {
    self->data = host_memory_map(bytes);
  }
  if (!self->data) {
    free(self);
    return NULL;
  }
  host_memory_count((int64_t)bytes, (int64_t)bytes);
  return self;
}

void *packed_weight_data(const packed_weight *self) { return self->data; }

static void destroy(packed_weight *self) {
  host_memory_count(-(int64_t)self->bytes, -(int64_t)self->bytes);
  if (self->bytes < LARGE_BYTES) {
    free(self->data);
  } else {
    munmap(self->data, self->bytes);
  }
  free(self);
}

static uint64_t sampled_hash(const packed_weight *self) {
  uint64_t hash = self->bytes, word;
  for (uint64_t at = 0; at + sizeof word <= self->bytes;
       at += sizeof word + self->bytes / SAMPLES) {
    memcpy(&word, self->data + at, sizeof word);
    hash = ((hash ^ word) + (hash >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
  }
  return hash;
}

static packed_weight **bucket_of(const packed_weight *self) {
  return &buckets[self->hash >> (64 - BUCKET_BITS)];
}

packed_weight *packed_weight_share(packed_weight *fresh) {
  fresh->hash = sampled_hash(fresh);
  if (!mutex_lock_unless_abandoned(&table_lock)) return fresh;
  packed_weight **place = bucket_of(fresh);
  while (*place && ((*place)->hash != fresh->hash || (*place)->bytes != fresh->bytes ||
                    memcmp((*place)->data, fresh->data, fresh->bytes) != 0)) {
    place = &(*place)->next;
  }
  if (!*place) *place = fresh;
  packed_weight *kept = *place;
  kept->references++;
  mutex_unlock_briefly(&table_lock);
  if (kept != fresh) destroy(fresh);
  return kept;
}

void packed_weight_release(void *weight) {
  packed_weight *self = weight;
  if (!mutex_lock_unless_abandoned(&table_lock)) {
    if (!self->references) destroy(self);
    return;
  }
  const bool is_last = self->references-- <= 1;
  for (packed_weight **place = bucket_of(self); is_last && *place; place = &(*place)->next) {
    if (*place != self) continue;
    *place = self->next;
    break;
  }
  mutex_unlock_briefly(&table_lock);
  if (is_last) destroy(self);
}
