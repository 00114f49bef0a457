#include "core/base/clock.h"
#include "core/device/stream.h"
#include "core/dispatch/selection.h"
#include "core/op/attr.h"
#include "core/op/schema.h"

enum { REACH_EVERY_PLUGIN = PLUGIN_WITHOUT_MANIFEST + 1 };

// Code that takes any type may size its elements with od_dtype_size, so a kernel gets a packed
// dtype only if its constraints or the op's signature list the types that it takes.
static void append_unlisted_packed_type(const bound_node *node, const od_attr *lists, int64_t count,
                                        text *why) {
  for (int64_t i = 0; !why->length && i < node->op->schema.attr_count; i++) {
    const od_attr *attr = &node->attrs[i];
    if (attr_item_kind(attr->kind) != OD_ATTR_TYPE || node->op->schema.attrs[i]->allowed ||
        attrs_find(lists, count, attr->name)) {
      continue;
    }
    for (int64_t k = 0; !why->length && k < attr_item_count(attr); k++) {
      const od_dtype dtype = ((const od_dtype *)attr_items(attr))[k];
      if (!od_dtype_is_packed(dtype)) continue;
      text_append(why, "%s is %s, which is packed, and which its constraints do not name",
                  attr->name, od_dtype_name(dtype));
    }
  }
}

static od_status append_type_mismatch(selection *self, const kernel_entry *entry, text *why) {
  const od_attr *lists;
  int64_t count;
  OD_TRY(constraints_parse(&self->notes, entry->def.constraints, &lists, &count));
  for (int64_t i = 0; i < count; i++) {
    const od_attr *actual = node_attr(self->request.node, lists[i].name);
    for (int64_t j = 0; actual->kind && j < attr_item_count(actual); j++) {
      const od_dtype *dtype = (const od_dtype *)attr_items(actual) + j;
      if (attr_list_has(&lists[i], dtype)) continue;
      text_append(why, "%s is %s", lists[i].name, od_dtype_name(*dtype));
      return why->length ? OD_OK : od_out_of_memory();
    }
  }
  append_unlisted_packed_type(self->request.node, lists, count, why);
  return OD_OK;
}

static bool is_excluded(const selection *self, const kernel_entry *entry) {
  for (int64_t i = 0; i < self->rules.count && !entry->plugin->is_preferred; i++) {
    const od_kernel_rule *rule = self->rules.items[i];
    if (rule->kind == OD_RULE_EXCLUDE && rule_names(rule, entry)) return true;
  }
  return false;
}

od_status selection_append_mismatch(selection *self, const kernel_entry *entry, text *why) {
  const od_kernel_def *def = &entry->def;
  const od_string missing =
      cpu_missing_feature(self->dispatcher->catalog->cpu_features, def->cpu_features);
  const od_dtype newer = node_newer_dtype(self->request.node, entry->abi_minor);
  if (strcmp(def->label, self->request.node->label) != 0) {
    text_append(why, "the node's label is '%s'", self->request.node->label);
  } else if (is_excluded(self, entry)) {
    text_append(why, "the lock says that it failed its check; if it has been mended, tune again");
  } else if (newer) {
    text_append(why, "it was built for ABI 1.%u, which has no %s", entry->abi_minor,
                od_dtype_name(newer));
  } else if (missing.size) {
    text_append(why, "the CPU feature %.*s is absent or disabled", (int)missing.size, missing.data);
  } else {
    od_status flaw = kernel_def_check(def, &self->request.node->op->schema);
    if (!flaw) return append_type_mismatch(self, entry, why);
    if (flaw->code == OD_RESOURCE_EXHAUSTED) return flaw;
    text_append(why, "%s", flaw->message);
    od_status_free(flaw);
  }
  return why->length ? OD_OK : od_out_of_memory();
}

od_status read_kernel_entries(dispatcher *source, const op *definition, bool with_all_announced,
                              pointer_list *entries, uint64_t *out_generation) {
  const op_entry *entry = op_entry_of(definition);
  entries->count = 0;
  OD_TRY(catalog_lock(source->catalog));
  *out_generation = atomic_load(&entry->generation);
  const bool is_defined =
      entry->definition == definition ||
      (entry->definition && schemas_agree(&entry->definition->schema, &definition->schema));
  return catalog_unlock(source->catalog,
                        is_defined ? registry_rank_kernels(entry, with_all_announced, entries)
                                   : od_errorf(OD_ABORTED, "its plugin was unloaded meanwhile"));
}

// The entries that the rule names go just after those of the preferred plugin.
static od_status read_entries(selection *self) {
  OD_TRY(read_kernel_entries(self->dispatcher, self->request.node->op, true, &self->entries,
                             &self->generation));
  void **items = self->entries.items;
  for (int64_t i = 0, front = 0; self->rule && i < self->entries.count; i++) {
    kernel_entry *entry = items[i];
    if (!entry->plugin->is_preferred && !rule_names(self->rule, entry)) continue;
    memmove((void *)(items + front + 1), (void *)(items + front),
            (size_t)(i - front) * sizeof *items);
    items[front++] = entry;
  }
  return OD_OK;
}

static od_status read_rules(selection *self) {
  const bound_node *node = self->request.node;
  OD_TRY(rules_find(self->dispatcher, node, self->request.stream, &self->rules));
  self->rule = self->request.rule;
  const bool is_known = self->rules.count && node->inputs && node_has_known_shapes(node);
  for (int64_t i = 0; is_known && !self->rule && i < self->rules.count; i++) {
    if (rule_may_hold(self->rules.items[i], node)) self->rule = self->rules.items[i];
  }
  return OD_OK;
}

bool selection_has_reached(const selection *self, const plugin *source) {
  return list_contains(&self->reached_plugins, source) ||
         (source->kind != PLUGIN_WITH_MANIFEST && (int)source->kind <= self->reach) ||
         self->reach == REACH_EVERY_PLUGIN || source->is_named ||
         (source->is_preferred && source->kind != PLUGIN_WITH_MANIFEST);
}

// For a plugin that the call cannot be made without. If it was found by trying every plugin of its
// kind, a new context has loaded all of those too.
static od_status reach_needed_plugin(selection *self, const owner *needed) {
  plugin *source = plugin_of(needed);
  if (!source->is_named && (int)source->kind > self->reach) self->reach = (int)source->kind;
  return list_push(&self->reached_plugins, source);
}

// Loads the plugin of an announced entry. If that fails, `why` says so. Otherwise its real entries
// come into view, and the walk must start again.
static od_status reach_announcer(selection *self, plugin *announcer, text *why) {
  catalog *known = self->dispatcher->catalog;
  OD_TRY(catalog_lock(known));
  const bool is_listed = !atomic_load(&announcer->owner.is_retired);
  od_status status = is_listed ? catalog_load(known, announcer) : OD_OK;
  const bool has_failed = !status && is_listed && announcer->failure;
  if (has_failed) {
    text_append(why, "%s is %s: %s", announcer->path,
                announcer->state == OD_PLUGIN_REFUSED ? "refused" : "unavailable",
                announcer->failure->message);
  }
  OD_TRY(catalog_unlock(known, status));
  if (has_failed) return why->length ? OD_OK : od_out_of_memory();
  return list_push(&self->reached_plugins, announcer);
}

static od_status try_create(selection *self, const kernel_entry *entry, od_stream *stream) {
  const kernel *existing = self->request.existing;
  if (existing && existing->entry == entry && existing->stream == stream) {
    self->kernel = (kernel *)existing;
  } else if (self->kernel_memory) {
    OD_TRY(kernel_create(self->dispatcher, self->kernel_memory, entry, self->request.node, stream,
                         &self->kernel));
    self->kernel->choice.is_fallback = stream != self->request.stream;
    self->kernel->failed = self->request.failed;
  }
  self->chosen = entry;
  self->chosen_stream = stream;
  return OD_OK;
}

static void append_unmet_need(const selection *self, const od_kernel_def *def,
                              const od_stream *stream, text *why) {
  const od_device_def *device_def = stream ? &stream_core(stream)->device->def : NULL;
  const uint64_t capability = stream ? device_def->compute_capability : 0;
  const uint64_t alignment = stream ? device_def->alignment : TENSOR_ALIGNMENT;
  if (def->compute_capability > capability) {
    text_append(why, "it needs compute capability %u.%u, but %s has %u.%u",
                def->compute_capability / 10, def->compute_capability % 10,
                stream_device_name(stream), (unsigned)capability / 10, (unsigned)capability % 10);
  } else if (def->alignment > (self->request.is_for_any_alignment ? 0 : alignment)) {
    text_append(why, "it needs tensors that are aligned to %u bytes", def->alignment);
  }
}

// Afterwards the entry is chosen, or `why` rejects it, or the walk must start again.
static od_status try_entry(selection *self, const kernel_entry *entry, od_stream *stream,
                           text *why) {
  OD_TRY(selection_append_mismatch(self, entry, why));
  if (!why->length) append_unmet_need(self, &entry->def, stream, why);
  if (why->length) return OD_OK;
  if (kernel_entry_is_announced(entry)) return reach_announcer(self, entry->plugin, why);
  od_status status = try_create(self, entry, stream);
  if (od_status_code(status) != OD_UNIMPLEMENTED) return status;
  text_append(why, "its Create_fn declined: %s", status->message);
  od_status_free(status);
  return why->length ? OD_OK : od_out_of_memory();
}

static bool is_candidate(const selection *self, const kernel_entry *entry,
                         const od_stream *stream) {
  if (!entry_serves(entry, stream)) return false;
  for (const kernel *failed = self->request.failed; failed; failed = failed->failed) {
    if (failed->entry->plugin == entry->plugin) return false;
  }
  for (const rejection *each = self->rejections; each; each = each->earlier) {
    if (each->entry == entry && each->stream == stream) return false;
  }
  return kernel_entry_is_announced(entry) ? !list_contains(&self->reached_plugins, entry->plugin)
                                          : selection_has_reached(self, entry->plugin);
}

static od_status reject(selection *self, const kernel_entry *entry, const od_stream *stream,
                        const char *reason) {
  const rejection added = {entry, stream, arena_text(&self->notes, reason), self->rejections};
  rejection *kept = added.reason ? arena_copy(&self->notes, &added, 1, sizeof added) : NULL;
  if (!kept) return od_out_of_memory();
  self->rejections = kept;
  return OD_OK;
}

static od_status walk_entries(selection *self, od_stream *stream) {
  for (int64_t i = 0; !self->chosen && i < self->entries.count; i++) {
    const kernel_entry *entry = self->entries.items[i];
    if (!is_candidate(self, entry, stream)) continue;
    text why = {0};
    od_status status = try_entry(self, entry, stream, &why);
    const bool is_rejected = why.length;
    if (!status && is_rejected) status = reject(self, entry, stream, why.chars);
    text_free(&why);
    OD_TRY(status);
    if (self->chosen || is_rejected) continue;
    const op_entry *source = op_entry_of(self->request.node->op);
    if (atomic_load(&source->generation) != self->generation) OD_TRY(read_entries(self));
    i = -1;
  }
  return OD_OK;
}

// Brings more plugins into view, or gives those whose failure was temporary another chance. Says
// whether there is anything more to try.
static od_status look_further(selection *self, int64_t started_ns, bool *out_has_more) {
  catalog *known = self->dispatcher->catalog;
  OD_TRY(catalog_lock(known));
  *out_has_more = self->reach < REACH_EVERY_PLUGIN || catalog_retry_failures(known, started_ns);
  if (*out_has_more && self->reach == REACH_EVERY_PLUGIN) {
    self->rejections = NULL;
    self->reach = PLUGIN_WITH_MANIFEST;
  }
  if (*out_has_more) self->reach++;
  const bool loads = self->reach < REACH_EVERY_PLUGIN;
  return catalog_unlock(known, loads ? catalog_load_kind(known, (plugin_kind)self->reach) : OD_OK);
}

od_status selection_run(selection *self) {
  od_stream *stream = self->request.stream;
  const int64_t started_ns = monotonic_ns();
  OD_TRY(reach_needed_plugin(self, self->request.node->op->owner));
  if (stream) OD_TRY(reach_needed_plugin(self, stream_core(stream)->device->owner));
  OD_TRY(read_rules(self));
  for (bool has_more = true; has_more;) {
    OD_TRY(read_entries(self));
    OD_TRY(walk_entries(self, stream));
    if (selection_may_fall_back(self)) OD_TRY(walk_entries(self, NULL));
    if (self->chosen) break;
    OD_TRY(look_further(self, started_ns, &has_more));
  }
  return OD_OK;
}

od_status selection_end(selection *self, od_status status) {
  list_free(&self->entries);
  list_free(&self->reached_plugins);
  arena_free(&self->notes);
  return status;
}

// A kernel for unknown shapes hands over the calls for whose shapes a rule chooses another.
static od_status pin_shapes(const selection *self, const od_kernel_rule *rule) {
  if (!rule_may_hold(rule, self->request.node) || rule_names(rule, self->chosen)) return OD_OK;
  const shape_pin *made = self->kernel->pins;
  while (made && !rule_names(rule, made->kernel->entry)) made = made->next;
  kernel *pinned = made ? (kernel *)made->kernel : NULL;
  const kernel_request request = {.node = self->request.node,
                                  .stream = self->request.stream,
                                  .flags = self->request.flags,
                                  .existing = self->kernel,
                                  .failed = self->request.failed,
                                  .rule = rule};
  if (!pinned) OD_TRY(select_kernel(self->dispatcher, self->kernel_memory, &request, &pinned));
  if (pinned == self->kernel) return OD_OK;
  return kernel_add_pin(self->kernel, self->kernel_memory, rule->shapes, pinned);
}

od_status select_kernel(dispatcher *source, arena *memory, const kernel_request *request,
                        kernel **out_kernel) {
  selection self = {.dispatcher = source, .request = *request, .kernel_memory = memory};
  od_status status = selection_run(&self);
  if (!status && !self.chosen) status = selection_error(&self);
  if (!status && self.kernel != request->existing) {
    const int32_t kind = selection_rule_kind(&self);
    self.kernel->choice.is_pinned = kind && kind != OD_RULE_KEEP;
    for (int64_t i = 0; !status && !self.rule && i < self.rules.count; i++)
      status = pin_shapes(&self, self.rules.items[i]);
  }
  *out_kernel = self.kernel;
  if (request->out_generation) *request->out_generation = self.generation;
  return selection_end(&self, status);
}

od_status select_entry(dispatcher *source, const kernel_request *request,
                       entry_choice *out_choice) {
  selection self = {.dispatcher = source, .request = *request, .chosen_stream = request->stream};
  od_status status = selection_run(&self);
  *out_choice =
      (entry_choice){status ? NULL : self.chosen, self.chosen_stream, selection_rule_kind(&self)};
  return selection_end(&self, status);
}
