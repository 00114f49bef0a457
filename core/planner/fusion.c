// Offers each step to its op's `rewrite` callback, and then to the `fuse` callback of the kernel
// entry that would run it. Answers their questions about the steps around it.
#include "core/planner/fusion.h"

#include <inttypes.h>

#include "core/base/boundary.h"
#include "core/dispatch/select.h"

static bool may_be_member(const draft_step *step) {
  const bound_node *node = &step->node;
  if (step->kind != STEP_KERNEL || *node->label || !node->output_count ||
      node->op->schema.flags & OD_OP_STATEFUL || node->op->input_flags & OD_ARG_MUTABLE) {
    return false;
  }
  bool is_plain = true;
  for (int64_t i = 0; i < node->input_count; i++) is_plain &= dtype_is_plain(node->input_dtypes[i]);
  for (int64_t i = 0; i < node->output_count; i++)
    is_plain &= dtype_is_plain(node->output_dtypes[i]);
  return is_plain;
}

// The readers are visited twice: first to count them, and then to list them.
static void add_reader(fusion_tensor *tensor, fusion_site *reader) {
  if (tensor->readers) tensor->readers[tensor->reader_count] = reader;
  tensor->reader_count++;
}

static void visit_readers(fusion_pass *self) {
  const draft *planned = self->draft;
  for (int64_t position = 0; position < self->steps->count; position++) {
    fusion_site *site = &self->sites[position];
    for (int64_t i = 0; i < site->step->input_count; i++) {
      add_reader(&self->tensors[site->step->inputs[i]->slot], site);
    }
  }
  for (int64_t i = 0; i < planned->fetch_count; i++) {
    add_reader(&self->tensors[planned->fetches[i]->slot], NULL);
  }
  if (self->guard) add_reader(&self->tensors[self->guard->outputs[0]->slot], NULL);
}

static od_status survey(fusion_pass *self) {
  const draft *planned = self->draft;
  self->sites = ARENA_NEW(&self->temporary, fusion_site, self->steps->count);
  self->tensor_count = planned->values.count;
  self->tensors = ARENA_NEW(&self->temporary, fusion_tensor, self->tensor_count);
  if (!self->sites || !self->tensors) return od_out_of_memory();
  for (int64_t position = 0, writes = 0; position < self->steps->count; position++) {
    fusion_site *site = &self->sites[position];
    draft_step *step = site->step = self->steps->items[position];
    site->position = position;
    site->writes_before = writes;
    writes += step->kind == STEP_KERNEL ? (step->node.op->input_flags & OD_ARG_MUTABLE) != 0
                                        : step->kind == STEP_CALL && planned->has_writes;
    if (!may_be_member(step)) continue;
    site->block = self->guard ? &self->guard->blocks[REPLACEMENT_BLOCK] : step->outputs[0]->block;
    for (int64_t i = 0; i < step->output_count; i++)
      self->tensors[step->outputs[i]->slot].producer = site;
  }
  visit_readers(self);
  for (fusion_tensor *each = self->tensors; each < self->tensors + self->tensor_count; each++) {
    each->readers = ARENA_NEW(&self->temporary, fusion_site *, each->reader_count);
    if (!each->readers) return od_out_of_memory();
    each->reader_count = 0;
  }
  visit_readers(self);
  return OD_OK;
}

// If there is no entry, placement reports the error.
bool fusion_rank(fusion_pass *self, fusion_site *site) {
  if (!site->is_ranked) {
    site->is_ranked = true;
    const kernel_request request = {
        .node = &site->step->node, .stream = self->draft->stream, .flags = self->draft->flags};
    entry_choice choice;
    keep_first_error(&self->failure, select_entry(self->draft->dispatcher, &request, &choice));
    site->entry = choice.entry;
    site->stream = choice.stream;
    site->rule_kind = choice.rule_kind;
  }
  return site->entry;
}

bool fusion_yields_to(const fusion_site *site, const kernel_entry *claimant,
                      const od_stream *stream) {
  const kernel_entry *own = site->entry;
  if (site->rule_kind == OD_RULE_UNFUSED && !claimant->plugin->is_preferred) return false;
  if (site->stream != stream) return !site->stream;
  if (own->plugin == claimant->plugin || claimant->plugin->is_preferred) return true;
  return !own->plugin->is_preferred && site->rule_kind != OD_RULE_PIN &&
         own->def.priority <= claimant->def.priority;
}

static od_node *view_of(fusion_pass *self, fusion_site *site) {
  const fusion_site *anchor = self->anchor;
  if (site && site->view_round == self->round) return &site->view.visible;
  if (!site || site->block != anchor->block || site->writes_before != anchor->writes_before ||
      site->group) {
    return NULL;
  }
  if (!self->is_rewriting &&
      !(fusion_rank(self, site) && fusion_yields_to(site, anchor->entry, anchor->stream))) {
    return NULL;
  }
  site->view = node_view_for_create(&site->step->node, self->callee,
                                    self->is_rewriting ? NULL : anchor->stream);
  site->view.memory = self->draft->kept;
  site->view_round = self->round;
  site->next_viewed = self->viewed;
  self->viewed = site;
  return &site->view.visible;
}

fusion_site *fusion_site_of(fusion_pass *self, const od_node *node) {
  const uintptr_t offset = (uintptr_t)node - (uintptr_t)self->sites;
  const uintptr_t position = offset / sizeof *self->sites;
  if (offset % sizeof *self->sites == 0 && position < (uintptr_t)self->steps->count &&
      self->sites[position].view_round == self->round) {
    return &self->sites[position];
  }
  keep_first_error(&self->failure, od_errorf(OD_INVALID_ARGUMENT,
                                             "its plugin named a node that is not in the view"));
  return NULL;
}

static od_tensor_id tensor_at(fusion_pass *self, const char *side, draft_value *const *values,
                              int64_t count, int64_t index) {
  if (index >= 0 && index < count) return values[index]->slot;
  keep_first_error(&self->failure,
                   od_errorf(OD_OUT_OF_RANGE, "its plugin asked for %s %" PRId64 " of %" PRId64,
                             side, index, count));
  return -1;
}

od_tensor_id host_fusion_input(od_fusion *visible, od_node *node, int64_t index) {
  fusion_pass *self = (fusion_pass *)visible;
  const fusion_site *site = fusion_site_of(self, node);
  return site ? tensor_at(self, "input", site->step->inputs, site->step->argument_count, index)
              : -1;
}

od_tensor_id host_fusion_output(od_fusion *visible, od_node *node, int64_t index) {
  fusion_pass *self = (fusion_pass *)visible;
  const fusion_site *site = fusion_site_of(self, node);
  return site ? tensor_at(self, "output", site->step->outputs, site->step->output_count, index)
              : -1;
}

static const fusion_tensor *tensor_of(const fusion_pass *self, od_tensor_id tensor) {
  static const fusion_tensor none = {0};
  return tensor >= 0 && tensor < self->tensor_count ? &self->tensors[tensor] : &none;
}

od_node *host_fusion_producer(od_fusion *visible, od_tensor_id tensor) {
  fusion_pass *self = (fusion_pass *)visible;
  return view_of(self, tensor_of(self, tensor)->producer);
}

int64_t host_fusion_reader_count(od_fusion *visible, od_tensor_id tensor) {
  return tensor_of((fusion_pass *)visible, tensor)->reader_count;
}

od_node *host_fusion_reader(od_fusion *visible, od_tensor_id tensor, int64_t index) {
  fusion_pass *self = (fusion_pass *)visible;
  const fusion_tensor *read = tensor_of(self, tensor);
  return index >= 0 && index < read->reader_count ? view_of(self, read->readers[index]) : NULL;
}

static od_status call_fuse(void *untyped) {
  fusion_pass *self = untyped;
  const op *definition = self->anchor->step->node.op;
  if (self->is_rewriting) return definition->rewrite(definition->user_data, &self->visible);
  const od_kernel_def *def = &self->anchor->entry->def;
  return def->fuse(def->user_data, &self->visible);
}

static od_status offer(fusion_pass *self, fusion_site *anchor) {
  self->round++;
  self->anchor = anchor;
  self->callee = self->is_rewriting ? anchor->step->node.op->owner : &anchor->entry->plugin->owner;
  self->added = (draft_block){0};
  self->first_added_slot = self->draft->values.count;
  self->viewed = NULL;
  self->visible.anchor = view_of(self, anchor);
  self->group_kernel = NULL;
  od_status status = owner_call(self->callee, call_fuse, self);
  for (const fusion_site *site = self->viewed; site; site = site->next_viewed) {
    keep_first_error(&self->failure, site->view.first_error);
    if (self->group_kernel) self->group_kernel->may_fault |= site->view.declared_a_fault;
  }
  if (od_status_code(status) == OD_UNIMPLEMENTED) {
    od_status_free(status);
  } else {
    keep_first_error(&self->failure, status);
  }
  return self->failure;
}

// Rebuilds the draft's lists of steps. Each group takes the place of its last member.
static od_status relist_steps(fusion_pass *self) {
  draft *planned = self->draft;
  const int64_t count = planned->steps.count;
  planned->steps.count = planned->kernel_steps.count = 0;
  for (int64_t position = 0; position < count; position++) {
    const fusion_site *site = &self->sites[position];
    if (site->position != position) continue;
    draft_block steps = site->replacement;
    if (!steps.first) steps.first = steps.last = site->group ? site->group : site->step;
    for (draft_step *step = steps.first; step; step = step == steps.last ? NULL : step->next) {
      OD_TRY(list_push(&planned->steps, step));
      if (step->kind == STEP_KERNEL) OD_TRY(list_push(&planned->kernel_steps, step));
    }
  }
  return OD_OK;
}

static bool is_offered(fusion_pass *self, fusion_site *site) {
  if (!site->block || site->group) return false;
  if (self->is_rewriting) return site->step->node.op->rewrite;
  return fusion_rank(self, site) && site->entry->def.fuse &&
         fusion_yields_to(site, site->entry, site->stream);
}

static od_status offer_all(fusion_pass *self) {
  OD_TRY(survey(self));
  for (fusion_site *site = self->sites; site < self->sites + self->steps->count; site++) {
    const bool offers = is_offered(self, site);
    OD_TRY(step_error(site->step->info, offers ? offer(self, site) : self->failure));
  }
  return self->guard ? OD_OK : relist_steps(self);
}

static od_status run_pass(fusion_pass pass) {
  pass.visible =
      (od_fusion){sizeof(od_fusion), dispatcher_host(pass.draft->dispatcher)->host, NULL};
  od_status status = offer_all(&pass);
  arena_free(&pass.temporary);
  return status;
}

static od_status fuse_replacement(draft *self, draft_step *guard) {
  pointer_list steps = {0};
  od_status status = OD_OK;
  for (draft_step *step = guard->blocks[REPLACEMENT_BLOCK].first; step && !status;
       step = step->next)
    status = list_push(&steps, step);
  if (!status && steps.count > 1)
    status = run_pass((fusion_pass){.draft = self, .steps = &steps, .guard = guard});
  list_free(&steps);
  return status;
}

od_status draft_fuse(draft *self) {
  if (self->flags & OD_SESSION_NO_OPTIMIZATION) return OD_OK;
  const int64_t earlier_values = self->values.count;
  OD_TRY(run_pass((fusion_pass){.draft = self, .steps = &self->steps, .is_rewriting = true}));
  if (self->values.count > earlier_values) renumber_added_values(self);
  for (int64_t i = 0; i < self->kernel_steps.count; i++) {
    draft_step *step = self->kernel_steps.items[i];
    if (step->block_count > REPLACEMENT_BLOCK) OD_TRY(fuse_replacement(self, step));
  }
  return run_pass((fusion_pass){.draft = self, .steps = &self->steps});
}
