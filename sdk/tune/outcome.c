#include "sdk/tune/outcome.h"

#include <inttypes.h>
#include <libgen.h>
#include <limits.h>

#include "sdk/cli/table.h"
#include "sdk/cli/text.h"
#include "sdk/lock/call_text.h"

static od_status add_device(lab *self, const od_stream *stream, lock_file *lock) {
  for (int64_t i = 0; i < lock->device_count; i++) {
    if (strcmp(lock->devices[i].kind, device_kind_of(stream)) == 0) return OD_OK;
  }
  char text[DEVICE_TEXT_SIZE];
  const locked_device added = {device_kind_of(stream),
                               arena_format(&self->memory, "%s", describe_device(stream, text))};
  lock->devices[lock->device_count++] = added;
  return added.description ? OD_OK : od_out_of_memory();
}

// The hash is that of the bytes which the lab mapped and timed.
static od_status add_plugin(lab *self, const char *name, lock_file *lock) {
  for (int64_t i = 0; i < lock->plugin_count; i++) {
    if (strcmp(lock->plugins[i].name, name) == 0) return OD_OK;
  }
  const char *path;
  OD_TRY(lab_plugin_path(self, name, &path));
  const char *hash = lab_plugin_hash(self, name);
  if (!path || !hash) return od_errorf(OD_INTERNAL, "the plugin '%s' has no file", name);
  lock->plugins[lock->plugin_count++] = (locked_plugin){name, hash, strrchr(path, '/') + 1};
  return OD_OK;
}

static int compare_plugins(const void *a, const void *b) {
  return strcmp(((const locked_plugin *)a)->name, ((const locked_plugin *)b)->name);
}

od_status outcome_to_lock(lab *self, const outcome *found, lock_file *out) {
  const int64_t room = self->exclusion_count + found->decision_count;
  arena *memory = &self->memory;
  *out = (lock_file){.devices = ARENA_NEW(memory, locked_device, room),
                     .plugins = ARENA_NEW(memory, locked_plugin, room),
                     .rules = ARENA_NEW(memory, keyed_rule, room),
                     .inputs = ARENA_NEW(memory, const char *, room)};
  if (!out->devices || !out->plugins || !out->rules || !out->inputs) return od_out_of_memory();
  for (int64_t i = 0; i < self->exclusion_count; i++)
    out->rules[out->rule_count++] = self->exclusions[i];
  for (const decision *each = found->decisions; each < found->decisions + found->decision_count;
       each++) {
    // Only --prefer gets a kernel that is excluded.
    if (!each->chosen.rule.plugin || lab_excludes(self, each->chosen.op, kernel_of(&each->chosen)))
      continue;
    OD_TRY(add_device(self, each->subject.call.stream, out));
    OD_TRY(add_plugin(self, each->chosen.rule.plugin, out));
    out->inputs[out->rule_count] = each->inputs;
    out->rules[out->rule_count++] = each->chosen;
  }
  qsort(out->plugins, (size_t)out->plugin_count, sizeof *out->plugins, compare_plugins);
  return OD_OK;
}

__attribute__((format(printf, 2, 3))) static void print_line(FILE *out, const char *format, ...) {
  char line[1400];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  print_text(out, TEXT_LINE, line);
  fputc('\n', out);
}

static void print_exclusions(const lab *self, const outcome *found, FILE *out) {
  for (const keyed_rule *each = self->exclusions; each < self->exclusions + self->exclusion_count;
       each++) {
    const finding why = finding_on(found->findings, each->op, kernel_of(each));
    print_line(out, "Excluded: %s of %s, which %s: %s", each->op,
               name_of_kernel(kernel_of(each)).text,
               why.result == AGREEMENT_WRONG ? "is wrong" : "failed its check", why.reason);
    if (self->options->prefer && strcmp(self->options->prefer, each->rule.plugin) == 0) {
      fputs("  A host that prefers that plugin will still run it.\n", out);
    }
  }
}

// Whether the value of a --plugin is that file, or its folder.
static bool is_given_by(const char *flag, const char *path) {
  char given[PATH_MAX], file[PATH_MAX];
  if (!realpath(flag, given) || !realpath(path, file)) return false;
  return strcmp(given, file) == 0 || strcmp(given, dirname(file)) == 0;
}

// Says which of the plugins that were named could not be judged.
static od_status print_unjudged(const lab *self, const outcome *found, FILE *out) {
  od_list *plugins;
  OD_TRY(od_context_list_plugins(self->context, 0, &plugins));
  for (int64_t i = 0; i < plugins->count; i++) {
    const od_plugin_info *info = plugins->items[i];
    bool is_named = false, was_tried = false;
    for (int64_t k = 0; k < self->options->plugins.count; k++)
      is_named |= is_given_by(self->options->plugins.names[k], info->path);
    for (const finding *each = found->findings; is_named && each; each = each->next) {
      if (strcmp(each->kernel.plugin, info->name) != 0) continue;
      was_tried |= each->result != AGREEMENT_UNTRIED;
      if (each->result != AGREEMENT_UNVERIFIED) continue;
      print_line(out,
                 "Unverified: %s of %s has no reference, so it replaces no other kernel. "
                 "--reference gives it one.",
                 each->op, info->name);
    }
    if (!is_named || was_tried) continue;
    print_line(out, "Not checked: %s takes none of these calls.%s", info->path,
               self->options->calls
                   ? " Record with it loaded, since its kernels may change which calls are made."
                   : "");
  }
  od_list_free(plugins);
  return OD_OK;
}

static od_status print_changes(const outcome *found, int64_t *out_count, FILE *out) {
  text_table table = {.alignment = "lllr", .indent = "  "};
  for (const decision *each = found->decisions; each < found->decisions + found->decision_count;
       each++) {
    if (each->chosen.rule.kind == OD_RULE_KEEP) continue;
    if (!(*out_count)++) table_headings(&table, "CALL WAS NOW SPEED-UP");
    table_cell(&table, "%s %s", each->chosen.op, each->inputs);
    table_cell(&table, "%s", name_of_kernel(kernel_of(&each->usual)).text);
    table_cell(&table, "%s",
               each->chosen.rule.kind == OD_RULE_UNFUSED
                   ? "unfused"
                   : name_of_kernel(kernel_of(&each->chosen)).text);
    table_cell(&table, "%.2f", each->usual_ns / each->chosen_ns);
  }
  return table_finish(&table, out);
}

od_status outcome_print(const lab *self, const outcome *found, FILE *out) {
  int64_t changed = 0, unserved = 0;
  print_exclusions(self, found, out);
  OD_TRY(print_unjudged(self, found, out));
  OD_TRY(print_changes(found, &changed, out));
  for (int64_t i = 0; i < found->decision_count; i++)
    unserved += !found->decisions[i].usual.rule.plugin;
  if (unserved) fprintf(out, "No sound kernel is left for %" PRId64 " of the calls.\n", unserved);
  if (found->untimed_count)
    fprintf(out,
            "%" PRId64 " calls were not timed, and keep their kernels: --budget gives more time.\n",
            found->untimed_count);
  if (found->was_undone) fputs("Together the gains made it slower, so none was kept.\n", out);
  fprintf(out, "%" PRId64 " of %" PRId64 " distinct calls changed%s.", changed,
          found->decision_count, self->exclusion_count ? ", apart from the exclusions" : "");
  if (found->whole[0].samples) {
    fprintf(out, " %s %s before, and %s after.",
            self->options->calls ? "The recorded calls take" : "The model takes",
            format_duration(found->whole[0].median_ns).text,
            format_duration(found->whole[1].median_ns).text);
  }
  fputc('\n', out);
  return OD_OK;
}
