// `opdock plugins` and `opdock devices`: what this machine offers.
#include <inttypes.h>

#include "sdk/cli/commands.h"
#include "sdk/cli/table.h"
#include "sdk/cli/text.h"
#include "sdk/common/processor.h"

static const char *state_name(od_load_state state) {
  return state == OD_PLUGIN_UNAVAILABLE ? "unavailable"
                                        : (state == OD_PLUGIN_REFUSED ? "refused" : "ready");
}

static void print_plugins_json(const od_list *plugins) {
  fputs("[", stdout);
  for (int64_t i = 0; i < plugins->count; i++) {
    const od_plugin_info *plugin = plugins->items[i];
    printf("%s\n  {\"path\": ", i ? "," : "");
    print_json_string(stdout, plugin->path);
    print_json_member(stdout, "state", state_name(plugin->state));
    print_json_member(stdout, "reason", plugin->reason);
    print_json_member(stdout, "name", plugin->name);
    print_json_member(stdout, "version", plugin->version);
    printf(", \"checked\": %s", has_passing_report(plugin->path) ? "true" : "false");
    printf(", \"isolated\": %s", plugin->is_isolated ? "true" : "false");
    printf(", \"op_count\": %" PRId64 ", \"kernel_count\": %" PRId64 "}", plugin->op_count,
           plugin->kernel_count);
  }
  puts("\n]");
}

static od_status print_plugins(const od_list *plugins) {
  text_table table = {.alignment = "llllrrl"};
  table_headings(&table, "PLUGIN VERSION STATE CHECKED OPS KERNELS PATH");
  for (int64_t i = 0; i < plugins->count; i++) {
    const od_plugin_info *plugin = plugins->items[i];
    table_cell(&table, "%s", *plugin->name ? plugin->name : "?");
    table_cell(&table, "%s", *plugin->version ? plugin->version : "?");
    table_cell(&table, "%s", plugin->is_isolated ? "isolated" : state_name(plugin->state));
    table_cell(&table, "%s", has_passing_report(plugin->path) ? "checked" : "-");
    table_cell(&table, "%" PRId64, plugin->op_count);
    table_cell(&table, "%" PRId64, plugin->kernel_count);
    table_cell(&table, "%s", plugin->path);
  }
  OD_TRY(table_finish(&table, stdout));
  for (int64_t i = 0; i < plugins->count; i++) {
    const od_plugin_info *plugin = plugins->items[i];
    if (!*plugin->reason) continue;
    putchar('\n');
    print_text(stdout, TEXT_LINE, plugin->path);
    printf(" is %s:\n  ", state_name(plugin->state));
    print_text(stdout, TEXT_LINES, plugin->reason);
    putchar('\n');
  }
  return OD_OK;
}

od_status command_plugins(od_context *context, const cli_options *options) {
  od_list *plugins;
  OD_TRY(od_context_list_plugins(context, OD_LIST_LOAD_ALL, &plugins));
  if (options->json) print_plugins_json(plugins);
  od_status status = options->json ? OD_OK : print_plugins(plugins);
  od_list_free(plugins);
  return status;
}

od_status command_devices(od_context *context, const cli_options *options) {
  od_list *devices;
  OD_TRY(od_context_list_devices(context, &devices));
  char line[PROCESSOR_TEXT_SIZE];
  const od_device cpu = describe_processor(line);
  text_table table = {.alignment = "lrl"};
  if (!options->json) table_headings(&table, "DEVICE MEMORY DESCRIPTION");
  for (int64_t i = -1; i < devices->count; i++) {
    const od_device *device = i < 0 ? &cpu : devices->items[i];
    if (options->json) {
      printf("%s\n  {\"name\": ", i < 0 ? "[" : ",");
      print_json_string(stdout, device->name);
      print_json_member(stdout, "kind", device->kind);
      print_json_member(stdout, "description", device->description);
      printf(", \"memory_bytes\": %" PRIu64 "}", device->memory_bytes);
    } else {
      table_cell(&table, "%s", device->name);
      table_cell(&table, "%s", format_bytes(device->memory_bytes).text);
      table_cell(&table, "%s", device->description);
    }
  }
  if (options->json) puts("\n]");
  od_list_free(devices);
  return table_finish(&table, stdout);
}
