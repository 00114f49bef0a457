#include "sdk/tune/bench.h"

#include <math.h>

#include "sdk/cli/call_flags.h"
#include "sdk/cli/output_files.h"
#include "sdk/cli/text.h"
#include "sdk/lock/lock_file.h"
#include "sdk/tune/peers.h"
#include "sdk/tune/replay.h"

enum { MOST_POINTS = 256, POINT_BUDGET_NS = 500000000 };

typedef struct sweep_axis {
  int64_t *sizes;
  int64_t count;
} sweep_axis;

static od_status parse_axis(arena *memory, const char *name, const char *text, sweep_axis *out) {
  char *rest = (char *)arena_format(memory, "%s", text);
  *out = (sweep_axis){ARENA_NEW(memory, int64_t, strlen(text) + 1), 0};
  if (!rest || !out->sizes) return od_out_of_memory();
  for (const char *size; (size = strsep(&rest, ","));) {
    if (parse_integer(size, 0, INT64_MAX, &out->sizes[out->count++])) continue;
    return od_errorf(OD_INVALID_ARGUMENT, "--sweep %s needs sizes, as in 1,64,512, not '%s'", name,
                     text);
  }
  return OD_OK;
}

// Every combination, with the last name changing fastest.
static od_status list_points(arena *memory, const flag_list *sweeps, bench_results *out) {
  sweep_axis *axes = ARENA_NEW(memory, sweep_axis, sweeps->count);
  if (!axes) return od_out_of_memory();
  out->point_count = 1;
  for (int64_t i = 0; i < sweeps->count; i++) {
    OD_TRY(parse_axis(memory, sweeps->names[i], sweeps->values[i], &axes[i]));
    out->point_count *= axes[i].count;
    if (out->point_count > MOST_POINTS)
      return od_errorf(OD_RESOURCE_EXHAUSTED, "a sweep may have at most %d sets of sizes",
                       MOST_POINTS);
  }
  out->points = ARENA_NEW(memory, bench_point, out->point_count);
  if (!out->points) return od_out_of_memory();
  for (int64_t index = 0; index < out->point_count; index++) {
    int64_t *sizes = ARENA_NEW(memory, int64_t, sweeps->count);
    const char *label = sizes ? "" : NULL;
    for (int64_t i = sweeps->count - 1, rest = index; label && i >= 0; rest /= axes[i--].count) {
      sizes[i] = axes[i].sizes[rest % axes[i].count];
      label = arena_format(memory, "%s=%lld%s%s", sweeps->names[i], (long long)sizes[i],
                           *label ? " " : "", label);
    }
    if (!label) return od_out_of_memory();
    out->points[index] = (bench_point){.label = label, .sizes = sizes};
  }
  return OD_OK;
}

// A kernel that is not safe to run is excluded first, since asking for a choice runs Create_fns.
static od_status list_rows(lab *self, const subject *asked, const finding *findings,
                           bench_point *point) {
  point->rows = ARENA_NEW(&self->memory, bench_row, asked->candidate_count + peer_count());
  if (!point->rows) return od_out_of_memory();
  const kernel_id *end = asked->candidates + asked->candidate_count;
  self->exclusion_count = 0;
  for (const kernel_id *each = asked->candidates; each < end; each++) {
    if (finding_on(findings, asked->call.op, *each).result == AGREEMENT_UNSOUND)
      OD_TRY(lab_exclude(self, asked->call.op, *each));
  }
  bool has_default = false;
  for (const kernel_id *each = asked->candidates; each < end; each++) {
    const finding found = finding_on(findings, asked->call.op, *each);
    const keyed_rule rule = subject_rule(asked, OD_RULE_PIN, *each);
    kernel_id chosen = *each;
    if (found.result == AGREEMENT_UNTRIED) continue;
    if (found.result != AGREEMENT_UNSOUND) OD_TRY(subject_choice(self, asked, &rule, &chosen));
    if (!chosen.plugin || !is_same_kernel(chosen, *each)) continue;
    const char *name = arena_format(&self->memory, "%s", name_of_kernel(*each).text);
    if (!name) return od_out_of_memory();
    point->rows[point->row_count++] = (bench_row){.name = name,
                                                  .kernel = *each,
                                                  .is_default = !has_default,
                                                  .agreement = found.result,
                                                  .reason = found.reason};
    has_default = true;
  }
  if (!point->row_count)
    return od_errorf(OD_NOT_FOUND, "no kernel takes %s on %s", point->call,
                     chosen_device(self->options));
  for (int64_t i = 0; i < peer_count(); i++)
    point->rows[point->row_count++] = (bench_row){.name = peer_name(i), .reason = ""};
  return OD_OK;
}

static od_status time_rows(lab *self, arena *memory, const subject *asked, bench_point *point) {
  const recorded_step step = {.device = chosen_device(self->options),
                              .calls = (recorded_call *)asked->recorded,
                              .call_count = 1};
  replay *made;
  OD_TRY(replay_make(self, memory, &step, &made));
  entrant *entrants = ARENA_NEW(memory, entrant, point->row_count), *next = entrants;
  if (!entrants) return od_out_of_memory();
  const bench_row *end = point->rows + point->row_count;
  for (const bench_row *row = point->rows; row < end; row++) {
    if (row->agreement == AGREEMENT_UNSOUND) continue;
    const keyed_rule rule = subject_rule(asked, OD_RULE_PIN, row->kernel);
    if (row->kernel.plugin) OD_TRY(lab_set_rules(self, &rule, 1));
    const mishap suspect = row->kernel.plugin ? mishap_for(asked, row->kernel) : (mishap){0};
    OD_TRY(row->kernel.plugin
               ? replay_enter(made, memory, &suspect, next++)
               : peer_enter(memory, peer_count() - (end - row), asked->recorded, next++));
  }
  OD_TRY(contest_run(entrants, next - entrants,
                     (contest_rules){POINT_BUDGET_NS, self->options->runs, false}));
  point->best_ns = INFINITY;
  for (bench_row *row = point->rows; row < end; row++) {
    if (row->agreement != AGREEMENT_UNSOUND) row->time = entrants++->result;
    if (row->agreement < AGREEMENT_WRONG)
      point->best_ns = fmin(point->best_ns, row->time.median_ns);
  }
  return OD_OK;
}

static od_status measure_point(lab *self, const od_schema *schema, bench_point *point) {
  recorded_call *call = ARENA_NEW(&self->memory, recorded_call, 1);
  if (!call) return od_out_of_memory();
  OD_TRY(call_from_flags(&self->memory, schema, self->options, point->sizes, call));
  point->call = call->text;
  subject asked;
  OD_TRY(subject_make(self, chosen_device(self->options), call, &asked));
  if (!asked.key)
    return od_errorf(
        OD_UNIMPLEMENTED,
        "%s is stateful, or has an attribute that is not text, so its kernels cannot be compared",
        schema->name);
  const finding *findings;
  OD_TRY(verify_candidates(self, &(const subject *){&asked}, 1, false, &findings));
  OD_TRY(list_rows(self, &asked, findings, point));
  arena memory = {0};
  od_status status = time_rows(self, &memory, &asked, point);
  arena_free(&memory);
  return status;
}

static od_status bench(lab *self, output_files *files) {
  const cli_options *options = self->options;
  const od_schema *schema;
  OD_TRY(od_context_find_op(self->context, options->op, &schema));
  od_stream *stream;
  OD_TRY(od_context_stream(self->context, chosen_device(options), &stream));
  char description[DEVICE_TEXT_SIZE];
  bench_results results = {options,
                           schema->name,
                           stream ? stream->device->name : OD_DEVICE_CPU,
                           describe_device(stream, description),
                           NULL,
                           0};
  OD_TRY(list_points(&self->memory, &options->sweeps, &results));
  for (int64_t i = 0; i < results.point_count; i++)
    OD_TRY(measure_point(self, schema, &results.points[i]));
  OD_TRY((options->json ? bench_write_json : bench_write_text)(&results, stdout));
  OD_TRY(flush_stdout());
  OD_TRY(output_files_write(files, 0, bench_write_html, &results));
  return output_files_commit(files);
}

od_status command_bench_op(const cli_options *options) {
  if (options->prefer)
    return od_errorf(OD_INVALID_ARGUMENT,
                     "--prefer has no use with --op, which times every kernel");
  output_files *files;
  OD_TRY(output_files_create(&options->html, 1, &files));
  lab self = {0};
  od_status status = lab_open(options, &self);
  if (!status) status = bench(&self, files);
  lab_close(&self);
  output_files_free(files);
  return status;
}
