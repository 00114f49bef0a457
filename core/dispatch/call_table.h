// A table from calls by name to their kernels. It holds the most recently used ones.
//
// Finding a call takes no lock: an entry is immutable, and it and the table are retired through RCU
// rather than freed. For the other functions the caller holds the kernel cache's lock, and is in an
// RCU section.
#ifndef CORE_DISPATCH_CALL_TABLE_H_
#define CORE_DISPATCH_CALL_TABLE_H_

#include "core/dispatch/kernel.h"
#include "core/op/attr.h"

enum { CALL_TABLE_LIMIT = 4096, CALL_TABLE_SLOTS = 2 * CALL_TABLE_LIMIT };

typedef struct cached_call {
  uint64_t hash;
  od_op_call call;         // With the attributes as they were given.
  const od_dtype *dtypes;  // Of the inputs that were given. See call_input_dtype.
  int64_t input_count;
  const kernel *kernel;
  const op_entry *op_entry;
  uint64_t generation;   // Of the op's entry, when the kernel was chosen.
  atomic_bool was_used;  // Since the last eviction.
  arena memory;          // Holds all of this, and a reference to the kernel.
} cached_call;

typedef struct call_slots {
  _Atomic(cached_call *) slots[CALL_TABLE_SLOTS];
  cached_call *owned[CALL_TABLE_LIMIT];  // A stale one may have lost its slot.
  int64_t count;
  rcu_link retirement;
} call_slots;

// All zeros is empty.
typedef struct call_table {
  _Atomic(call_slots *) current;
} call_table;

static inline od_dtype call_input_dtype(const od_tensor *input) {
  return input ? input->dtype : OD_DTYPE_ABSENT;
}

// False if such a call is never put in the table.
static inline bool call_table_hash(const od_op_call *call, const od_tensor *const *inputs,
                                   int64_t input_count, uint64_t *out_hash) {
  if (!call->op) return false;
  uint64_t dtypes = (uintptr_t)call->stream;
  for (int64_t i = 0; i < input_count; i++)
    dtypes = dtypes * 31 + (uint64_t)call_input_dtype(inputs[i]);
  *out_hash = hash_word(hash_name(call->op), dtypes);
  return !call->attr_count || attrs_hash(call->attrs, call->attr_count, out_hash);
}

static inline bool cached_call_matches(const cached_call *cached, uint64_t hash,
                                       const od_op_call *call, const od_tensor *const *inputs,
                                       int64_t input_count) {
  if (cached->hash != hash || cached->call.stream != call->stream ||
      cached->call.flags != call->flags || cached->call.attr_count != call->attr_count ||
      cached->input_count != input_count || !names_are_equal(cached->call.op, call->op)) {
    return false;
  }
  for (int64_t i = 0; i < input_count; i++) {
    if (cached->dtypes[i] != call_input_dtype(inputs[i])) return false;
  }
  return !call->attr_count || attrs_equal(cached->call.attrs, call->attrs, call->attr_count);
}

// The slot that holds the call, or the empty one where it belongs.
static inline size_t call_slots_probe(const call_slots *self, uint64_t hash, const od_op_call *call,
                                      const od_tensor *const *inputs, int64_t input_count,
                                      cached_call **out_found) {
  for (size_t slot = hash % CALL_TABLE_SLOTS;; slot = (slot + 1) % CALL_TABLE_SLOTS) {
    *out_found = atomic_load_explicit(&self->slots[slot], memory_order_acquire);
    if (!*out_found || cached_call_matches(*out_found, hash, call, inputs, input_count))
      return slot;
  }
}

static inline bool cached_call_is_current(const cached_call *cached) {
  return cached->generation == atomic_load(&cached->op_entry->generation);
}

// Null if there is none, or the op's kernels have changed since. The caller is in an RCU section.
static inline const kernel *call_table_find(const call_table *self, uint64_t hash,
                                            const od_op_call *call, const od_tensor *const *inputs,
                                            int64_t input_count) {
  const call_slots *slots = atomic_load_explicit(&self->current, memory_order_acquire);
  cached_call *found = NULL;
  if (slots) call_slots_probe(slots, hash, call, inputs, input_count, &found);
  if (!found || !cached_call_is_current(found)) return NULL;
  // Only the first use writes, so that threads do not contend for the cache line.
  if (!atomic_load_explicit(&found->was_used, memory_order_relaxed)) {
    atomic_store_explicit(&found->was_used, true, memory_order_relaxed);
  }
  return found->kernel;
}

// Takes the entry over, unless it is stale already, or an equal one is there. A full table first
// evicts a quarter of its entries, those that have not been used lately first.
bool call_table_insert(call_table *self, cached_call *added, const od_tensor *const *inputs);

// Drops the stale entries, so that they keep no plugin mapped; and those for `released`, unless
// that is null.
void call_table_sweep(call_table *self, const od_stream *released);

// No call may be in progress.
void call_table_free(call_table *self);

#endif  // CORE_DISPATCH_CALL_TABLE_H_
