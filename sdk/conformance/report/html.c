// The report for a browser: one file, with no script and nothing to fetch.
#include <inttypes.h>

#include "sdk/cli/text.h"
#include "sdk/conformance/replay.h"
#include "sdk/conformance/report/report.h"

static const char style[] =
    ":root{color-scheme:light dark;--text:#1c2330;--faint:#5d6779;--page:#fff;--panel:#f4f6f9;"
    "--line:#dde2ea;--passed:#d7f2df;--failed:#ffd6d3;--untested:#ffeab0;--unchecked:#e2ecfb}"
    "@media(prefers-color-scheme:dark){:root{--text:#e3e8f0;--faint:#9aa5b6;--page:#14181f;"
    "--panel:#1d232d;--line:#323b49;--passed:#1c4429;--failed:#6b2320;--untested:#5c4710;"
    "--unchecked:#213857}}"
    "body{font:15px/1.45 system-ui,sans-serif;color:var(--text);background:var(--page);"
    "max-width:84rem;margin:2rem auto;padding:0 1.5rem}"
    "h1{font-size:1.6rem;margin:0}h2{font-size:1.15rem;margin:2rem 0 .6rem}"
    "h3{font-size:1rem;margin:0 0 .4rem}p{margin:.4rem 0}a{color:inherit}"
    "small,.faint{color:var(--faint);font-weight:400}"
    ".tag{padding:.1em .55em;border-radius:.35em;white-space:nowrap}"
    ".passed{background:var(--passed)}.failed{background:var(--failed)}"
    ".untested{background:var(--untested)}.unchecked{background:var(--unchecked)}"
    ".unavailable,.declined,.not{background:var(--panel);color:var(--faint)}"
    "article{border:1px solid var(--line);border-radius:.5em;padding:.8rem 1rem;margin:.7rem 0;"
    "overflow-wrap:anywhere}"
    "pre{background:var(--panel);padding:.5rem .7rem;margin:.3rem 0;border-radius:.35em;"
    "white-space:pre-wrap;font-size:13px}"
    "table{border-collapse:collapse}th{text-align:left;font-weight:600}"
    ".checks th{padding:.3rem 1.2rem .3rem 0;vertical-align:top}.checks td{line-height:2}"
    ".matrix{font-size:13px;font-variant-numeric:tabular-nums}"
    ".matrix thead th{position:sticky;top:0;background:var(--page);"
    "box-shadow:0 1px var(--line)}"
    ".matrix th,.matrix td{padding:.2rem .5rem;border-bottom:1px solid var(--line)}"
    ".matrix .cell{text-align:center;white-space:nowrap;border-left:2px solid var(--page)}"
    ".matrix .number{text-align:right;white-space:nowrap}"
    ".cell small{display:block;font-size:11px}";

static const od_dtype columns[] = {
    OD_FLOAT16,    OD_BFLOAT16, OD_FLOAT32,  OD_FLOAT64, OD_INT8,         OD_INT16, OD_INT32,
    OD_INT64,      OD_UINT8,    OD_UINT16,   OD_UINT32,  OD_UINT64,       OD_BOOL,  OD_COMPLEX64,
    OD_COMPLEX128, OD_STRING,   OD_RESOURCE, OD_VARIANT, OD_DTYPE_UNKNOWN};

enum { COLUMN_COUNT = sizeof columns / sizeof *columns };

// `before` and `after` are markup, and `text` is not.
static void print_between(FILE *out, const char *before, const char *text, const char *after) {
  fputs(before, out);
  print_text(out, TEXT_MARKUP, text);
  fputs(after, out);
}

static void print_heading(FILE *out, const suite *results) {
  const char *path = results->settings->options->operand, *name = results->inventory->name;
  const char *result = verdict_names[suite_verdict(results)];
  const totals counted = totals_of(results);
  print_between(out,
                "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">"
                "<meta name=\"viewport\" content=\"width=device-width\"><title>",
                path, ": opdock check</title>\n");
  fprintf(out, "<style>%s</style>\n", style);
  print_between(out, "<h1>", *name ? name : path, " ");
  print_between(out, "<small>", results->inventory->version, "</small> ");
  fprintf(out, "<span class=\"tag %s\">%s</span></h1>\n", result, result);
  fprintf(out, "<p>%s. %" PRId64 " cases in %s, with seed %" PRIu64 ".</p>\n",
          kernel_summary(&counted).text, counted.cases,
          format_duration((double)results->nanoseconds).text, results->settings->seed);
  print_between(out, "<p class=\"faint\">", path, "</p>\n");
}

static od_status print_failure(FILE *out, const suite *results, const finding *found) {
  const job *state = &found->state;
  const check_info *check = &check_table[state->check];
  char *command = replay_command(results->settings, state);
  if (!command) return od_out_of_memory();
  fprintf(out, "<article id=\"failure-%td-%d\"><h3><span class=\"tag failed\">%s</span> ",
          found->origin - results->jobs, (int)state->check, check->name);
  print_between(out, "", title_of(results, state).text, "</h3>");
  print_between(out, "<p>", state->message, "</p>");
  print_between(out, "<p class=\"faint\">The rule: ", check->rule, "</p>");
  if (state->has_case && *state->case_text) {
    fprintf(out, "<p class=\"faint\">The case%s:</p>", found->is_shrunk ? ", shrunk" : "");
    print_between(out, "<pre>", state->case_text, "</pre>");
  }
  if (*found->output) {
    print_between(out, "<p class=\"faint\">Its output:</p><pre>", found->output, "</pre>");
  }
  print_between(out, "<p class=\"faint\">To replay it in one process:</p><pre>", command,
                "</pre></article>\n");
  free(command);
  return OD_OK;
}

static void print_checks(FILE *out, const suite *results) {
  fputs("<h2>Checks</h2>\n<table class=\"checks\">", out);
  for (check_id check = 0; check < CHECK_COUNT; check++) {
    const check_info *info = &check_table[check];
    if (!check || strcmp(info->group, info[-1].group) != 0) {
      fprintf(out, "\n<tr><th>%s<td>", info->group);
    }
    const verdict result = verdict_of_check(results, check);
    fprintf(out, "<span class=\"tag %s\"", verdict_names[result]);
    print_between(out, " title=\"", info->rule, "\">");
    fprintf(
        out, "%s %s</span> ",
        result == VERDICT_PASSED ? "&#10003;" : (result == VERDICT_FAILED ? "&#10007;" : "&ndash;"),
        info->name);
  }
  fputs("</table>\n<p class=\"faint\">A check with a dash had nothing to apply to.</p>\n", out);
}

static void print_omissions(FILE *out, const suite *results) {
  for (const job *each = results->jobs; each < results->jobs + results->job_count; each++) {
    if (is_kernel_job(each) || each->verdict >= VERDICT_PASSED) continue;
    const char *result = verdict_names[each->verdict];
    fprintf(out, "<p><span class=\"tag %s\">%s</span> ", result, result);
    print_between(out, "", title_of(results, each).text, ": ");
    print_between(out, "", each->message, "</p>\n");
  }
}

static void print_failure_link(FILE *out, const suite *results, const job *work, od_dtype dtype) {
  for (const finding *each = results->findings; each; each = each->next) {
    if (each->origin != work || (dtype >= 0 && !(each->dtypes >> dtype & 1))) continue;
    fprintf(out, "<a href=\"#failure-%td-%d\">%s</a> ", work - results->jobs,
            (int)each->state.check, check_table[each->state.check].name);
  }
}

static void print_cell(FILE *out, const suite *results, const job *work, od_dtype dtype) {
  const dtype_result *cell = &work->dtypes[dtype];
  if (cell->verdict != VERDICT_PASSED) {
    fprintf(out, "<td class=\"cell %s\">", cell->verdict ? verdict_names[cell->verdict] : "");
    if (cell->verdict == VERDICT_FAILED) print_failure_link(out, results, work, dtype);
    if (cell->verdict && cell->verdict != VERDICT_FAILED) fputs(verdict_names[cell->verdict], out);
    return;
  }
  const bool has_values = cell->reference > REFERENCE_ITSELF;
  fprintf(out,
          "<td class=\"cell %s\" title=\"%" PRId64
          " cases. Values were %s. The time is for %" PRId64 " elements.\">",
          has_values ? "passed" : "unchecked", cell->cases, reference_phrases[cell->reference],
          cell->timed_elements);
  if (has_values && cell->error_ulps > 0) {
    fprintf(out, cell->error_ulps < 10 ? "%.2f" : "%.0f", cell->error_ulps);
  } else {
    fputs(has_values ? "&#10003;" : "ran", out);
  }
  fprintf(out, "<small>%s</small>", format_duration((double)cell->timed_ns).text);
}

static void print_row(FILE *out, const suite *results, const job *work, uint32_t shown) {
  const listed_row *row = row_of(results, work);
  print_between(out, "<tr><th title=\"", title_of(results, work).text, "\">");
  print_between(out, "", row->op, "<td>");
  print_between(out, "", device_of(results, work), " <small>");
  const char *last_feature = strrchr(row->cpu_features, ',');
  print_between(out, "", row->label, " ");
  print_between(out, "", last_feature ? last_feature + 1 : row->cpu_features, "</small>");
  bool has_cells = false;
  for (od_dtype dtype = 0; dtype < OD_DTYPE_END; dtype++) has_cells |= work->dtypes[dtype].verdict;
  if (has_cells && work->verdict != VERDICT_UNTESTED) {
    for (int i = 0; i < COLUMN_COUNT; i++) {
      if (shown >> columns[i] & 1) print_cell(out, results, work, columns[i]);
    }
  } else {
    const char *result = verdict_names[work->verdict];
    fprintf(out, "<td class=\"%s\" colspan=\"%d\">%s: ", result, __builtin_popcount(shown), result);
    print_text(out, TEXT_MARKUP, work->message);
  }
  const char *result = verdict_names[work->verdict];
  fprintf(out, "<td><span class=\"tag %s\">%s</span>", result, result);
  fprintf(out, "<td class=\"number\">%" PRId64 "<td class=\"number\">%s\n", case_count_of(work),
          format_duration((double)work->nanoseconds).text);
}

static int compare_rows(const void *a, const void *b, void *results) {
  const job *first = *(const job *const *)a, *second = *(const job *const *)b;
  const listed_row *left = row_of(results, first), *right = row_of(results, second);
  int order = strcmp(left->op, right->op);
  if (!order) order = strcmp(device_of(results, first), device_of(results, second));
  if (!order) order = (left->priority > right->priority) - (left->priority < right->priority);
  return order ? order : (int)(first - second);
}

static od_status print_matrix(FILE *out, const suite *results) {
  const job **rows = calloc((size_t)results->job_count, sizeof *rows);
  if (!rows) return od_out_of_memory();
  size_t count = 0;
  uint32_t shown = 0;
  for (const job *each = results->jobs; each < results->jobs + results->job_count; each++) {
    if (!is_kernel_job(each)) continue;
    rows[count++] = each;
    for (od_dtype dtype = 0; dtype < OD_DTYPE_END; dtype++) {
      if (each->dtypes[dtype].verdict) shown |= (uint32_t)1 << dtype;
    }
  }
  if (!shown) shown = 1 << OD_DTYPE_UNKNOWN;
  qsort_r(rows, count, sizeof *rows, compare_rows, (void *)results);
  fputs(
      "<h2>Kernels</h2>\n<p><span class=\"tag passed\">0.50</span> is the largest error against "
      "the "
      "reference, in units of epsilon; <span class=\"tag passed\">&#10003;</span> is a match. "
      "<span class=\"tag unchecked\">ran</span> passed the other checks, but its values were not "
      "checked: it has no reference, or is its own.</p>\n<p class=\"faint\">The time in a cell is "
      "that of one cold call of the largest case. Point at a cell for its size and reference.</p>\n"
      "<table class=\"matrix\"><thead><tr><th>Op<th>Device",
      out);
  for (int i = 0; i < COLUMN_COUNT; i++) {
    if (!(shown >> columns[i] & 1)) continue;
    fprintf(out, "<th class=\"cell\">%s", columns[i] ? od_dtype_name(columns[i]) : "no dtype");
  }
  fputs("<th>Result<th class=\"number\">Cases<th class=\"number\">Checked in</thead>\n", out);
  for (size_t i = 0; i < count; i++) print_row(out, results, rows[i], shown);
  fputs("</table>\n", out);
  free(rows);
  return OD_OK;
}

od_status report_html(const void *untyped, FILE *out) {
  const suite *results = untyped;
  print_heading(out, results);
  print_omissions(out, results);
  print_checks(out, results);
  if (results->findings) fputs("<h2>Failures</h2>\n", out);
  for (const finding *each = results->findings; each; each = each->next) {
    OD_TRY(print_failure(out, results, each));
  }
  if (totals_of(results).kernels) OD_TRY(print_matrix(out, results));
  fputs("</html>\n", out);
  return OD_OK;
}
