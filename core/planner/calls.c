// Functional control flow: calls, If, Case and While, over the graph's library of functions.
//
// A function is inlined into each caller, so that shapes and constants reach into it. One that
// recurses, or would make the plan too large or deep, is planned once as a routine, and called.
#include <inttypes.h>

#include "core/base/limits.h"
#include "core/planner/builder.h"
#include "core/planner/selector.h"
#include "core/tensor/tensor.h"

enum { DEEPEST_INLINING = 32, MOST_INLINED_OPERATIONS = 200000, LONGEST_PREFIX = 256 };

static od_tensor_spec any_of(od_dtype dtype) {
  return (od_tensor_spec){dtype, od_shape_unknown(), NULL};
}

static od_dtype argument_dtype(const od_function *function, int64_t index) {
  return od_operation_attr(function->inputs[index], "dtype")->value.type;
}

static od_status wrong_dtype(const char *what, int64_t index, od_dtype wanted, od_dtype actual) {
  return od_errorf(OD_INVALID_ARGUMENT, "%s %" PRId64 " must be %s, but is %s", what, index,
                   od_dtype_name(wanted), od_dtype_name(actual));
}

// Checks a call against the function's signature. With null `result_dtypes`, any result dtypes are
// accepted.
static od_status check_call(const od_function *function, draft_value *const *arguments,
                            int64_t argument_count, const od_dtype *result_dtypes,
                            int64_t result_count) {
  if (function->input_count != argument_count || function->output_count != result_count) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "it has %" PRId64 " arguments and %" PRId64
                     " results, but is called with %" PRId64 " and %" PRId64,
                     function->input_count, function->output_count, argument_count, result_count);
  }
  for (int64_t i = 0; i < argument_count; i++) {
    const od_dtype wanted = argument_dtype(function, i);
    const od_dtype actual = arguments[i]->spec.dtype;
    if (wanted != actual) return wrong_dtype("argument", i, wanted, actual);
  }
  for (int64_t i = 0; result_dtypes && i < result_count; i++) {
    const od_dtype actual = function->output_dtypes[i];
    if (result_dtypes[i] != actual) return wrong_dtype("result", i, result_dtypes[i], actual);
  }
  return OD_OK;
}

// Plans the function's operations. The caller has set the builder, caller, depth, hash and prefix
// of `self`.
static od_status plan_body(inlined_body *self, const needed_function *needed,
                           draft_value **arguments, draft_value **results) {
  builder *building = self->builder;
  const od_function *function = self->function = needed->function;
  const int64_t operation_count = function->body->operations.count;
  self->schedule = needed->schedule;
  self->hash = hash_word(self->hash, hash_name(function->name));
  self->planned = ARENA_NEW(&building->temporary, planned_operation, operation_count);
  self->loop_blocks = ARENA_NEW(&building->draft->memory, draft_block, self->schedule->loops.count);
  if (!self->prefix || !self->planned || !self->loop_blocks) return od_out_of_memory();
  building->inlined_operations += 1 + operation_count;
  for (int64_t i = 0; i < function->input_count; i++) {
    self->planned[function->inputs[i]->index] =
        (planned_operation){.outputs = &arguments[i], .output_count = 1};
  }
  OD_TRY(plan_frame(self, &self->schedule->root));
  for (int64_t i = 0; i < function->output_count; i++) {
    OD_TRY(schedule_check_outside_loops(self->schedule, function->outputs[i]));
    OD_TRY(find_value(self, function->outputs[i], &results[i]));
    const od_dtype actual = results[i]->spec.dtype;
    if (actual != function->output_dtypes[i]) {
      return wrong_dtype("result", i, function->output_dtypes[i], actual);
    }
  }
  return OD_OK;
}

static od_status call_routine(const operation_site *at, needed_function *needed,
                              draft_value **arguments, draft_value **results) {
  builder *building = at->body->builder;
  const od_function *function = needed->function;
  if (!needed->routine) {
    needed->routine = ARENA_NEW(&building->draft->memory, draft_routine, 1);
    plan_routine *emitted = ARENA_NEW(building->draft->kept, plan_routine, 1);
    if (!needed->routine || !emitted) return od_out_of_memory();
    *needed->routine = (draft_routine){.function = function, .emitted = emitted};
    OD_TRY(list_push(&building->draft->routines, needed->routine));
  }
  draft_step *step;
  OD_TRY(add_step(at, STEP_CALL, arguments, function->input_count, NULL, &step));
  step->routine = needed->routine;
  for (int64_t i = 0; i < function->output_count; i++) {
    OD_TRY(add_value(building, at->name, i, any_of(function->output_dtypes[i]), &results[i]));
  }
  set_step_outputs(step, results, function->output_count);
  return OD_OK;
}

// The planner recurses into the loops around a call as well as into the call, so both count.
static int64_t depth_at(const operation_site *at) {
  return at->body->depth + at->body->schedule->operations[at->operation->index].runs_in->depth;
}

static bool may_inline(const operation_site *at, const od_function *function) {
  const inlined_body *caller = at->body;
  for (const inlined_body *outer = caller; outer; outer = outer->caller) {
    if (outer->function == function) return false;
  }
  return depth_at(at) < DEEPEST_INLINING &&
         caller->builder->inlined_operations < MOST_INLINED_OPERATIONS;
}

static needed_function *function_of(const operation_site *at, const od_function_ref *name) {
  return map_find(&at->body->builder->functions, name->name);
}

static od_status function_error(const od_function *function, od_status status) {
  return od_status_prefix(status, "function '%s'", function->name);
}

// Inlines a call that has been checked, or calls its routine, in the current block. The array of
// results is in the draft's memory.
static od_status expand(const operation_site *at, needed_function *needed, draft_value **arguments,
                        draft_value ***out_results) {
  builder *building = at->body->builder;
  const od_function *function = needed->function;
  *out_results = ARENA_NEW(&building->draft->memory, draft_value *, function->output_count);
  if (!*out_results) return od_out_of_memory();
  if (!may_inline(at, function)) return call_routine(at, needed, arguments, *out_results);
  // Each of the function's operations gets a copy of the prefix, so it must not grow without bound.
  const size_t length = strlen(at->name);
  const size_t dropped = length > LONGEST_PREFIX ? length - LONGEST_PREFIX : 0;
  inlined_body inner = {.builder = building,
                        .caller = at->body,
                        .depth = depth_at(at) + 1,
                        .hash = hash_word(at->body->hash, hash_name(at->operation->name)),
                        .prefix = arena_format(&building->temporary, "%s%s/", dropped ? "..." : "",
                                               at->name + dropped)};
  return function_error(function, plan_body(&inner, needed, arguments, *out_results));
}

// Checks that the function takes the operation's last `count` inputs, and gives its outputs.
static od_status check_branch(const operation_site *at, const needed_function *needed,
                              int64_t count) {
  return function_error(needed->function,
                        check_call(needed->function, at->inputs + at->node.input_count - count,
                                   count, at->node.output_dtypes, at->node.output_count));
}

static od_status add_return(const operation_site *at, step_kind kind, draft_value **results,
                            int64_t count, draft_value **outputs, int64_t output_count) {
  draft_step *step;
  OD_TRY(add_step(at, kind, results, count, NULL, &step));
  set_step_outputs(step, outputs, output_count);
  return OD_OK;
}

// Ends one block of a branch. The outputs' shapes are what all its blocks agree on.
static od_status return_from_branch(const operation_site *at, const draft_step *branch,
                                    draft_value **outputs, draft_value **results) {
  builder *building = at->body->builder;
  for (int64_t i = 0; i < at->node.output_count; i++) {
    int64_t dims[MAX_RANK];
    od_shape shape = results[i]->spec.shape;
    if (building->block != branch->blocks)
      shape = shape_in_common(outputs[i]->spec.shape, shape, dims);
    OD_TRY(arena_shape(building->draft->kept, shape, &outputs[i]->spec.shape));
    outputs[i]->may_be_dead = branch->may_be_dead;
  }
  return add_return(at, STEP_RETURN, results, at->node.output_count, outputs,
                    at->node.output_count);
}

static od_status add_blocks(const operation_site *at, draft_step *step, int64_t count) {
  step->blocks = ARENA_NEW(&at->body->builder->draft->memory, draft_block, count);
  step->block_count = count;
  return step->blocks ? OD_OK : od_out_of_memory();
}

static const od_function_ref *branch_name(const operation_site *at, int64_t index) {
  if (at->definition->role == ROLE_CASE) {
    return &node_attr(&at->node, "branches")->value.functions[index];
  }
  return &node_attr(&at->node, index ? "else_branch" : "then_branch")->value.function;
}

static od_status plan_branches(operation_site *at) {
  builder *building = at->body->builder;
  const bool by_index = at->definition->role == ROLE_CASE;
  const int64_t count = by_index ? node_attr(&at->node, "branches")->count : 2;
  for (int64_t i = 0; i < count; i++) {
    OD_TRY(check_branch(at, function_of(at, branch_name(at, i)), at->node.input_count - 1));
  }
  const od_tensor *known = at->inputs[0]->spec.value;
  if (known) {
    int64_t chosen;
    OD_TRY(selector_choose(known, by_index, count, &chosen));
    return expand(at, function_of(at, branch_name(at, chosen)), at->inputs + 1,
                  &at->planned->outputs);
  }
  draft_step *branch;
  OD_TRY(add_step(at, STEP_BRANCH, at->inputs, 1, NULL, &branch));
  OD_TRY(add_blocks(at, branch, count));
  branch->chooses_by_index = by_index;
  OD_TRY(add_outputs(at));
  draft_block *outer = building->block;
  for (int64_t i = 0; i < count; i++) {
    building->block = &branch->blocks[i];
    draft_value **results;
    OD_TRY(expand(at, function_of(at, branch_name(at, i)), at->inputs + 1, &results));
    OD_TRY(return_from_branch(at, branch, at->planned->outputs, results));
  }
  building->block = outer;
  return OD_OK;
}

// The variables of a While. A variable that the body returns unchanged is not carried: the loop
// reads the caller's value instead, so a constant stays a constant.
typedef struct loop_variables {
  draft_value **current;  // The value of each variable inside the loop.
  int64_t *changing;      // The indices of the variables that change.
  int64_t count;          // How many change. Each array below has that many values.
  draft_value **scratch;  // With room for one more.
  draft_value **carried;
  draft_value **final;
} loop_variables;

static od_status add_variables(const operation_site *at, const od_function *body,
                               draft_block *inside, loop_variables *out) {
  builder *building = at->body->builder;
  arena *memory = &building->draft->memory;
  const int64_t count = at->node.input_count;
  *out = (loop_variables){.current = arena_copy(memory, at->inputs, count, sizeof(draft_value *)),
                          .changing = ARENA_NEW(&building->temporary, int64_t, count),
                          .scratch = ARENA_NEW(&building->temporary, draft_value *, count + 1),
                          .carried = ARENA_NEW(memory, draft_value *, count),
                          .final = ARENA_NEW(memory, draft_value *, count)};
  if (!out->current || !out->changing || !out->scratch || !out->carried || !out->final) {
    return od_out_of_memory();
  }
  for (int64_t i = 0; i < count; i++) {
    if (body->outputs[i].operation == body->inputs[i] && body->outputs[i].index == 0) continue;
    const od_tensor_spec spec = any_of(at->node.input_dtypes[i]);
    OD_TRY(add_value(building, at->name, i, spec, &out->final[out->count]));
    OD_TRY(add_value(building, at->name, i, spec, &out->current[i]));
    out->current[i]->block = inside;
    out->current[i]->is_carried = true;
    out->carried[out->count] = out->current[i];
    out->changing[out->count++] = i;
  }
  return OD_OK;
}

static draft_value **pick_changing(const loop_variables *variables, draft_value *const *all) {
  for (int64_t i = 0; i < variables->count; i++)
    variables->scratch[i] = all[variables->changing[i]];
  return variables->scratch;
}

static od_status plan_while(operation_site *at) {
  builder *building = at->body->builder;
  needed_function *cond = function_of(at, &node_attr(&at->node, "cond")->value.function);
  needed_function *body = function_of(at, &node_attr(&at->node, "body")->value.function);
  OD_TRY(check_branch(at, body, at->node.input_count));
  OD_TRY(function_error(cond->function,
                        check_call(cond->function, at->inputs, at->node.input_count, NULL, 1)));
  draft_block *outer = building->block;
  draft_block *inside = ARENA_NEW(&building->draft->memory, draft_block, 1);
  if (!inside) return od_out_of_memory();
  loop_variables variables;
  OD_TRY(add_variables(at, body->function, inside, &variables));
  const int64_t count = variables.count;
  OD_TRY(add_return(at, STEP_LOOP, pick_changing(&variables, at->inputs), count, variables.carried,
                    count));
  outer->last->blocks = building->block = inside;
  outer->last->block_count = 1;
  draft_value **results;
  OD_TRY(expand(at, cond, variables.current, &results));
  pick_changing(&variables, variables.current)[count] = results[0];
  OD_TRY(add_return(at, STEP_TEST, variables.scratch, count + 1, variables.final, count));
  OD_TRY(expand(at, body, variables.current, &results));
  OD_TRY(add_return(at, STEP_RETURN, pick_changing(&variables, results), count, variables.carried,
                    count));
  building->block = outer;
  draft_value **outputs = at->planned->outputs = variables.current;
  for (int64_t i = 0; i < count; i++) outputs[variables.changing[i]] = variables.final[i];
  return OD_OK;
}

// Plans the operation on the assumption that no input is dead.
static od_status plan_live(operation_site *at) {
  at->planned->output_count = at->node.output_count;
  if (at->definition->role == ROLE_WHILE) return plan_while(at);
  if (at->definition->role != ROLE_CALL) return plan_branches(at);
  needed_function *needed = function_of(at, &node_attr(&at->node, "f")->value.function);
  OD_TRY(check_branch(at, needed, at->node.input_count));
  return expand(at, needed, at->inputs, &at->planned->outputs);
}

od_status plan_function_op(operation_site *at) {
  builder *building = at->body->builder;
  draft_value *gate;
  OD_TRY(gate_of(at, &gate));
  if (!gate) return plan_live(at);
  // If any input is dead, none of the function may run. So its steps go in a block that is skipped
  // as a whole.
  draft_step *whole;
  OD_TRY(add_step(at, STEP_BRANCH, NULL, 0, &(pointer_list){.items = (void **)&gate, .count = 1},
                  &whole));
  OD_TRY(add_blocks(at, whole, 1));
  OD_TRY(add_outputs(at));
  draft_value **outputs = at->planned->outputs;
  draft_block *outer = building->block;
  building->block = whole->blocks;
  OD_TRY(plan_live(at));
  OD_TRY(return_from_branch(at, whole, outputs, at->planned->outputs));
  building->block = outer;
  at->planned->outputs = outputs;
  return OD_OK;
}

static od_status plan_one_routine(builder *self, draft_routine *routine) {
  const od_function *function = routine->function;
  const int64_t inputs = function->input_count;
  const int64_t outputs = function->output_count;
  const char *name = arena_text(self->draft->kept, function->name);
  draft_value **ends = ARENA_NEW(&self->draft->memory, draft_value *, inputs + 2 * outputs);
  if (!ends) return od_out_of_memory();
  self->block = &routine->block;
  routine->emitted->first_slot = self->draft->values.count;
  for (int64_t i = 0; i < inputs + outputs; i++) {
    const od_dtype dtype =
        i < inputs ? argument_dtype(function, i) : function->output_dtypes[i - inputs];
    OD_TRY(add_value(self, name, i, any_of(dtype), &ends[i]));
    ends[i]->is_carried = i >= inputs;
  }
  inlined_body top = {.builder = self, .prefix = arena_format(&self->temporary, "%s/", name)};
  draft_value **results = ends + inputs + outputs;
  OD_TRY(plan_body(&top, map_find(&self->functions, name), ends, results));
  OD_TRY(add_return(&(operation_site){.body = &top, .name = name}, STEP_RETURN, results, outputs,
                    ends + inputs, outputs));
  routine->emitted->slot_count = self->draft->values.count - routine->emitted->first_slot;
  return OD_OK;
}

od_status plan_routines(builder *self) {
  for (int64_t i = 0; i < self->draft->routines.count; i++) {
    draft_routine *routine = self->draft->routines.items[i];
    OD_TRY(function_error(routine->function, plan_one_routine(self, routine)));
  }
  return OD_OK;
}
