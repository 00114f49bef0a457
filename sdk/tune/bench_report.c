// The results of `opdock bench --op`, for a terminal and for programs.
#include <inttypes.h>
#include <math.h>

#include "sdk/cli/table.h"
#include "sdk/cli/text.h"
#include "sdk/tune/bench.h"

const char *agreement_name(const bench_row *row) {
  static const char *const names[] = {[AGREEMENT_UNTRIED] = "not compared",
                                      [AGREEMENT_AGREES] = "agrees",
                                      [AGREEMENT_UNVERIFIED] = "unverified",
                                      [AGREEMENT_WRONG] = "wrong",
                                      [AGREEMENT_UNSOUND] = "failed"};
  return names[row->agreement];
}

static od_status print_point(const bench_point *point, FILE *out) {
  print_text(out, TEXT_LINE, point->call);
  fputc('\n', out);
  text_table table = {.alignment = "lrrrl", .indent = "  "};
  table_headings(&table, "KERNEL MEDIAN SPREAD RATIO RESULT");
  for (const bench_row *row = point->rows; row < point->rows + point->row_count; row++) {
    table_cell(&table, "%s %s", row->is_default ? "*" : " ", row->name);
    if (row->time.samples) {
      table_cell(&table, "%s", format_duration(row->time.median_ns).text);
      table_cell(&table, "%.1f%%", 100 * spread_of(row->time));
      table_cell(&table, "%.2f", row->time.median_ns / point->best_ns);
    } else {
      table_headings(&table, "- - -");
    }
    table_cell(&table, "%s%s%.100s", agreement_name(row), *row->reason ? ": " : "", row->reason);
  }
  return table_finish(&table, out);
}

od_status bench_write_text(const void *untyped, FILE *out) {
  const bench_results *results = untyped;
  for (int64_t i = 0; i < results->point_count; i++) {
    OD_TRY(print_point(&results->points[i], out));
    fputc('\n', out);
  }
  fputs("On ", out);
  print_text(out, TEXT_LINE, results->device_description);
  fputs(". * comes first in the usual order. RATIO is to the best that is not wrong.\n", out);
  return OD_OK;
}

static void print_number(FILE *out, const char *key, double value, bool exists) {
  fprintf(out, ", \"%s\": ", key);
  if (exists && isfinite(value)) {
    fprintf(out, "%.6g", value);
  } else {
    fputs("null", out);
  }
}

static void print_row(FILE *out, const bench_point *point, const bench_row *row) {
  const bool is_timed = row->time.samples;
  fputs("{\"name\": ", out);
  print_json_string(out, row->name);
  print_json_member(out, "plugin", row->kernel.plugin);
  print_json_member(out, "cpu_features", row->kernel.cpu_features);
  print_number(out, "priority", row->kernel.priority, row->kernel.plugin);
  fprintf(out, ", \"default\": %s", row->is_default ? "true" : "false");
  print_json_member(out, "result", agreement_name(row));
  print_json_member(out, "reason", *row->reason ? row->reason : NULL);
  print_number(out, "median_ns", row->time.median_ns, is_timed);
  print_number(out, "spread", spread_of(row->time), is_timed);
  print_number(out, "ratio", row->time.median_ns / point->best_ns,
               is_timed && isfinite(point->best_ns));
  fprintf(out, ", \"rounds\": %" PRId64 "}", row->time.samples);
}

static od_status print_table_member(const bench_results *results, FILE *out) {
  char *text = NULL;
  size_t size;
  FILE *table = open_memstream(&text, &size);
  if (!table) return od_out_of_memory();
  od_status status = bench_write_text(results, table);
  if (fclose(table) != 0 && !status) status = od_out_of_memory();
  if (!status) print_json_member(out, "table", text);
  free(text);
  return status;
}

od_status bench_write_json(const void *untyped, FILE *out) {
  const bench_results *results = untyped;
  const flag_list *sweeps = &results->options->sweeps;
  fputs("{\"op\": ", out);
  print_json_string(out, results->op);
  print_json_member(out, "device", results->device);
  print_json_member(out, "description", results->device_description);
  OD_TRY(print_table_member(results, out));
  fputs(", \"points\": [", out);
  for (const bench_point *point = results->points; point < results->points + results->point_count;
       point++) {
    fprintf(out, "%s\n  {\"sizes\": {", point > results->points ? "," : "");
    for (int64_t i = 0; i < sweeps->count; i++) {
      fputs(separator(i), out);
      print_json_string(out, sweeps->names[i]);
      fprintf(out, ": %" PRId64, point->sizes[i]);
    }
    fputc('}', out);
    print_json_member(out, "call", point->call);
    fputs(", \"kernels\": [", out);
    for (int64_t i = 0; i < point->row_count; i++) {
      fputs(i ? ",\n    " : "\n    ", out);
      print_row(out, point, &point->rows[i]);
    }
    fputs("]}", out);
  }
  fputs("]}\n", out);
  return OD_OK;
}
