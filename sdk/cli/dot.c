#include "sdk/cli/dot.h"

#include <inttypes.h>

#include "sdk/cli/text.h"

static bool is_cpu(const char *device) { return strcmp(device, OD_DEVICE_CPU) == 0; }

// Identifiers have a prefix, so that no operation's name can be that of a result.
static void print_operation_id(const char *name) {
  fputs("\"op ", stdout);
  print_text(stdout, TEXT_DOT, name);
  putchar('"');
}

static void open_node(const char *name) {
  fputs("  ", stdout);
  print_operation_id(name);
  fputs(" [label=\"", stdout);
  print_text(stdout, TEXT_DOT, name);
}

static void add_line(const char *text) {
  fputs("\\n", stdout);
  print_text(stdout, TEXT_DOT, text);
}

static void open_edge(const od_step_input *source) {
  if (source->is_constant) {
    open_node(source->producer);
    puts("\", shape=plaintext, style=\"\", fontsize=9, fontcolor=gray40];");
  }
  fputs("  ", stdout);
  print_operation_id(source->producer);
  fputs(" -> ", stdout);
}

static void close_edge(const od_step_input *source) {
  if (source->is_constant) {
    fputs(" [style=dashed, color=gray60]", stdout);
  } else if (strcmp(source->from_device, source->to_device) != 0) {
    const char *kind = is_cpu(source->from_device) ? "upload"
                       : is_cpu(source->to_device) ? "download"
                                                   : "copy";
    printf(" [label=\"%s\", color=red, fontcolor=red, penwidth=2]", kind);
  }
  puts(";");
}

static void print_step(const od_step_info *step) {
  const od_kernel_choice *kernel = step->kernel;
  open_node(step->name);
  add_line(step->op);
  add_line(kernel->device);
  fputs(kernel->is_fallback ? " (fallback), plugin " : ", plugin ", stdout);
  print_text(stdout, TEXT_DOT, kernel->plugin);
  printf("\", fillcolor=%s];\n",
         kernel->is_fallback ? "orange" : (is_cpu(kernel->device) ? "gray92" : "lightskyblue"));
  for (int64_t i = 0; i < step->input_count; i++) {
    open_edge(step->inputs[i]);
    print_operation_id(step->name);
    close_edge(step->inputs[i]);
  }
}

void print_placement_dot(const workload *work) {
  puts("digraph placement {\n  node [shape=box, style=filled, fillcolor=white];");
  for (int64_t i = 0; i < work->feeds.count; i++) {
    open_node(od_operation_name(work->feeds.items[i].operation));
    puts("\\ninput\", shape=ellipse];");
  }
  for (int64_t i = 0; i < od_session_step_count(work->session); i++) {
    print_step(od_session_step(work->session, i));
  }
  for (int64_t i = 0; i < work->fetches.count; i++) {
    const od_output fetch = work->fetches.items[i];
    const od_step_input *source = od_session_fetch_source(work->session, i);
    printf("  \"result %" PRId64 "\" [label=\"", i);
    print_text(stdout, TEXT_DOT, od_operation_name(fetch.operation));
    printf(":%" PRId64 "\\noutput\", shape=ellipse];\n", fetch.index);
    open_edge(source);
    printf("\"result %" PRId64 "\"", i);
    close_edge(source);
  }
  puts("}");
}
