// The bytes of a tensor's strings, which lie outside its elements.
#include "core/tensor/budget.h"
#include "core/tensor/tensor.h"

// Strings are charged by their own sizes, since a small tensor can refer many times to one long
// string.
static od_status charge_strings(core_tensor *root, const od_string *strings, int64_t count,
                                bool replaces_all) {
  uint64_t bytes = 0;
  for (int64_t i = 0; i < count; i++) {
    if (__builtin_add_overflow(bytes, strings[i].size, &bytes)) bytes = UINT64_MAX;
  }
  if (!budget_charge(root->budget, bytes))
    return budget_error(root->budget, "the bytes of some strings");
  if (!root->budget) return OD_OK;
  const uint64_t refund = replaces_all ? root->charged_string_bytes : 0;
  atomic_fetch_sub(&root->budget->used, refund);
  root->charged_string_bytes += bytes - refund;
  root->charged_bytes += bytes - refund;
  return OD_OK;
}

static void free_arena(void *memory) { arena_free(memory); }

od_status tensor_own_strings(od_tensor *tensor, int64_t first, int64_t count, arena *old_bytes) {
  od_string *strings = (od_string *)tensor->data + first;
  core_tensor *root = tensor_root(tensor);
  // When every string is replaced, the bytes of the old ones can go.
  const bool whole = count == root->visible.count;
  arena fresh = {0};
  arena *memory = whole ? &fresh : &root->string_bytes;
  arena *kept = whole && old_bytes ? ARENA_NEW(old_bytes, arena, 1) : NULL;
  od_status status = kept ? arena_defer(old_bytes, free_arena, kept) : OD_OK;
  if (status) kept = NULL;
  if (!status && whole && old_bytes && !kept) status = od_out_of_memory();
  if (!status) status = charge_strings(root, strings, count, whole);
  for (int64_t i = 0; i < count; i++) {
    const char *copy =
        status ? NULL : arena_bytes_as_text(memory, strings[i].data, strings[i].size);
    if (!copy && !status) status = od_out_of_memory();
    strings[i] = copy ? (od_string){copy, strings[i].size} : (od_string){"", 0};
  }
  if (!whole) return status;
  if (status) {
    // Other tensors may still point into the old bytes, so those stay.
    arena_free(&fresh);
    for (int64_t i = 0; i < count; i++) strings[i] = (od_string){"", 0};
    return status;
  }
  if (kept) {
    *kept = root->string_bytes;
  } else {
    arena_free(&root->string_bytes);
  }
  root->string_bytes = fresh;
  root->owns_all_strings = true;
  return OD_OK;
}
