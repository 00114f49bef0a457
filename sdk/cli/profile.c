#include "sdk/cli/profile.h"

#include <inttypes.h>

#include "sdk/cli/table.h"
#include "sdk/cli/text.h"

void profile_observe(void *user_data, const od_trace_event *event) {
  run_profile *profile = user_data;
  if (profile->count == profile->capacity) {
    const size_t capacity = 2 * profile->capacity + 256;
    od_trace_event *events = reallocarray(profile->events, capacity, sizeof *events);
    if (!events) {
      profile->out_of_memory = true;
      return;
    }
    profile->events = events;
    profile->capacity = capacity;
  }
  // The names are lent for this call only. The kernel's own strings live as long as the session.
  od_trace_event *kept = &profile->events[profile->count++];
  od_kernel_choice *kernel = event->kernel ? malloc(sizeof *kernel) : NULL;
  if (kernel) *kernel = *event->kernel;
  *kept = *event;
  kept->name = strdup(event->name ? event->name : "");
  kept->op = strdup(event->op ? event->op : "");
  kept->kernel = kernel;
  profile->out_of_memory |= !kept->name || !kept->op || (event->kernel && !kernel);
}

void profile_free(run_profile *profile) {
  for (size_t i = 0; i < profile->count; i++) {
    free((void *)profile->events[i].name);
    free((void *)profile->events[i].op);
    free((void *)profile->events[i].kernel);
  }
  free(profile->events);
}

static const char *kind_name(od_trace_kind kind) {
  switch (kind) {
    case OD_TRACE_COMPUTE:
      return "compute";
    case OD_TRACE_UPLOAD:
      return "upload";
    case OD_TRACE_DOWNLOAD:
      return "download";
    case OD_TRACE_COPY:
      return "copy";
    default:
      return "wait";
  }
}

od_status profile_print_table(const run_profile *profile, FILE *out) {
  if (profile->out_of_memory) return od_out_of_memory();
  text_table table = {.alignment = "rlllll"};
  table_headings(&table, "TIME OP DEVICE PLUGIN VARIANT NODE");
  int64_t total_ns = 0, computes = 0;
  for (size_t i = 0; i < profile->count; i++) {
    const od_trace_event *event = &profile->events[i];
    const od_kernel_choice *kernel = event->kernel;
    table_cell(&table, "%s", format_duration((double)event->duration_ns).text);
    if (kernel) {
      table_cell(&table, "%s", event->op);
      table_cell(&table, "%s%s", kernel->device, kernel->is_fallback ? " (fallback)" : "");
      table_cell(&table, "%s", kernel->plugin);
      table_cell(&table, "%s", *kernel->cpu_features ? kernel->cpu_features : "-");
    } else {
      table_cell(&table, "(%s%s%s)", kind_name(event->kind), event->bytes ? " " : "",
                 event->bytes ? format_bytes(event->bytes).text : "");
      table_headings(&table, "- - -");
    }
    table_cell(&table, "%s", event->name);
    total_ns += event->duration_ns;
    computes += kernel != NULL;
  }
  OD_TRY(table_finish(&table, out));
  fprintf(out, "%" PRId64 " operation%s in %s\n", computes, computes == 1 ? "" : "s",
          format_duration((double)total_ns).text);
  return OD_OK;
}

enum { TRACK_CPU = 1, TRACK_DEVICE = 2, TRACK_COPIES = 3 };

static int track_of(const od_trace_event *event) {
  if (!event->kernel) return TRACK_COPIES;
  return strcmp(event->kernel->device, OD_DEVICE_CPU) == 0 ? TRACK_CPU : TRACK_DEVICE;
}

static void write_track_name(int track, const char *name, FILE *out) {
  fprintf(out, ",\n{\"ph\": \"M\", \"name\": \"thread_name\", \"pid\": 1, \"tid\": %d, ", track);
  fputs("\"args\": {\"name\": ", out);
  print_json_string(out, name);
  fputs("}}", out);
}

static void write_event(const od_trace_event *event, int64_t origin_ns, FILE *out) {
  const od_kernel_choice *kernel = event->kernel;
  fprintf(out, ",\n{\"ph\": \"X\", \"pid\": 1, \"tid\": %d, \"ts\": %.3f, \"dur\": %.3f",
          track_of(event), (double)(event->start_ns - origin_ns) / 1e3,
          (double)event->duration_ns / 1e3);
  print_json_member(out, "cat", kind_name(event->kind));
  print_json_member(out, "name", kernel ? event->op : kind_name(event->kind));
  fputs(", \"args\": {\"node\": ", out);
  print_json_string(out, event->name);
  if (kernel) {
    print_json_member(out, "op", event->op);
    print_json_member(out, "device", kernel->device);
    print_json_member(out, "plugin", kernel->plugin);
    print_json_member(out, "cpu_features", kernel->cpu_features);
    fprintf(out, ", \"fallback\": %s}}", kernel->is_fallback ? "true" : "false");
  } else {
    fprintf(out, ", \"bytes\": %" PRIu64 "}}", event->bytes);
  }
}

od_status profile_write_trace(const run_profile *profile, FILE *out) {
  if (profile->out_of_memory) return od_out_of_memory();
  int64_t origin_ns = INT64_MAX;
  for (size_t i = 0; i < profile->count; i++) {
    if (profile->events[i].start_ns < origin_ns) origin_ns = profile->events[i].start_ns;
  }
  fputs(
      "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n"
      "{\"ph\": \"M\", \"name\": \"process_name\", \"pid\": 1, \"args\": {\"name\": \"opdock\"}}",
      out);
  bool named[TRACK_COPIES + 1] = {false};
  for (size_t i = 0; i < profile->count; i++) {
    const od_trace_event *event = &profile->events[i];
    const int track = track_of(event);
    if (!named[track])
      write_track_name(track, event->kernel ? event->kernel->device : "copies", out);
    named[track] = true;
    write_event(event, origin_ns, out);
  }
  fputs("\n]}\n", out);
  return OD_OK;
}
