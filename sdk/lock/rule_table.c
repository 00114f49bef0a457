#include "sdk/lock/rule_table.h"

#include "sdk/lock/call_text.h"

// The rules of one key, and then the exclusions of its op.
typedef struct rule_run {
  const char *key;
  const od_kernel_rule **rules;
  int64_t count;
} rule_run;

static int compare_rules(const void *a, const void *b) {
  const keyed_rule *first = *(const keyed_rule *const *)a, *second = *(const keyed_rule *const *)b;
  const int order = strcmp(first->key, second->key);
  return order ? order : (first > second) - (first < second);
}

static int compare_runs(const void *a, const void *b) {
  return strcmp(((const rule_run *)a)->key, ((const rule_run *)b)->key);
}

od_status rule_table_build(arena *memory, const keyed_rule *rules, int64_t count, rule_table *out) {
  const keyed_rule **sorted = ARENA_NEW(memory, const keyed_rule *, count);
  const keyed_rule **exclusions = ARENA_NEW(memory, const keyed_rule *, count);
  *out = (rule_table){ARENA_NEW(memory, rule_run, count), 0};
  if (!sorted || !exclusions || !out->runs) return od_out_of_memory();
  int64_t exclusion_count = 0;
  for (int64_t i = 0; i < count; i++) {
    sorted[i] = &rules[i];
    if (rules[i].rule.kind == OD_RULE_EXCLUDE) exclusions[exclusion_count++] = &rules[i];
  }
  qsort((void *)sorted, (size_t)count, sizeof *sorted, compare_rules);
  for (int64_t first = 0, end = 0; first < count; first = end) {
    const keyed_rule *head = sorted[first];
    while (end < count && strcmp(sorted[end]->key, head->key) == 0) end++;
    rule_run *run = &out->runs[out->run_count++];
    *run = (rule_run){head->key,
                      ARENA_NEW(memory, const od_kernel_rule *, end - first + exclusion_count), 0};
    if (!run->rules) return od_out_of_memory();
    for (int64_t i = first; i < end; i++) run->rules[run->count++] = &sorted[i]->rule;
    for (int64_t i = 0; head->rule.kind != OD_RULE_EXCLUDE && i < exclusion_count; i++) {
      if (strcmp(exclusions[i]->op, head->op) == 0) run->rules[run->count++] = &exclusions[i]->rule;
    }
  }
  return OD_OK;
}

static const rule_run *find_run(const rule_table *self, const char *key) {
  if (!key || !self->run_count) return NULL;
  return bsearch(&(rule_run){.key = key}, self->runs, (size_t)self->run_count, sizeof(rule_run),
                 compare_runs);
}

void rule_table_find(const rule_table *self, const od_op_call *call, bool with_choices,
                     const od_kernel_rule *const **out_rules, int64_t *out_count) {
  char *key = with_choices ? call_key(call) : NULL;
  const rule_run *run = find_run(self, key);
  free(key);
  if (!run) run = find_run(self, call->op);
  *out_rules = run ? run->rules : NULL;
  *out_count = run ? run->count : 0;
}
