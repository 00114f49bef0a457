// The results of `opdock bench --op` as a page: one file, with no script and nothing to fetch.
#include <math.h>

#include "sdk/cli/text.h"
#include "sdk/tune/bench.h"

enum { WIDTH = 860, HEIGHT = 360, LEFT = 70, RIGHT = 30, TOP = 14, BOTTOM = 34, MOST_LABELS = 10 };

static const char style[] =
    ":root{color-scheme:light dark}body{font:15px/1.45 system-ui,sans-serif;max-width:56rem;"
    "margin:2rem auto;padding:0 1.5rem}h1{font-size:1.6rem;margin:0}"
    "h2{font:600 14px ui-monospace,monospace;margin:1.8rem 0 .4rem;overflow-wrap:anywhere}"
    "svg{width:100%;font-size:12px}text{fill:currentColor}.grid{stroke:#8884}"
    "table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}"
    "td,th{padding:.2rem .5rem;text-align:left;border-bottom:1px solid #8884}"
    ".number{text-align:right;white-space:nowrap}.bar{height:.8em;border-radius:2px;min-width:2px}"
    ".key{white-space:nowrap;margin-right:1.2em}.wrong,.failed{color:#d43d2f}";

// Okabe and Ito's, which readers who are colour-blind can tell apart.
static const char *const colours[] = {"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                      "#56b4e9", "#d55e00", "#999999"};

static bool is_same_row(const bench_row *a, const bench_row *b) {
  return strcmp(a->name, b->name) == 0 && a->kernel.priority == b->kernel.priority;
}

// Series are numbered as their kernels first appear. Null past the last.
static const bench_row *series_at(const bench_results *results, int64_t index) {
  for (const bench_point *point = results->points; point < results->points + results->point_count;
       point++) {
    for (const bench_row *row = point->rows; row < point->rows + point->row_count; row++) {
      bool is_new = true;
      for (const bench_point *earlier = results->points; is_new && earlier < point; earlier++) {
        for (int64_t i = 0; earlier->rows && i < earlier->row_count; i++)
          is_new &= !is_same_row(&earlier->rows[i], row);
      }
      if (is_new && index-- == 0) return row;
    }
  }
  return NULL;
}

static const char *colour_of(const bench_results *results, const bench_row *row) {
  size_t index = 0;
  while (!is_same_row(series_at(results, (int64_t)index), row)) index++;
  return colours[index % (sizeof colours / sizeof *colours)];
}

// The axis of time is logarithmic, and runs between two powers of ten.
typedef struct frame {
  int lowest, highest;
  int64_t point_count;
} frame;

static double x_of(const frame *self, int64_t point) {
  return LEFT + ((double)point + 0.5) / (double)self->point_count * (WIDTH - LEFT - RIGHT);
}

static double y_of(const frame *self, double nanoseconds) {
  return TOP + (self->highest - log10(nanoseconds)) / (self->highest - self->lowest) *
                   (HEIGHT - TOP - BOTTOM);
}

static frame print_axes(const bench_results *results, FILE *out) {
  double least = 1e18, most = 1;
  for (const bench_point *point = results->points; point < results->points + results->point_count;
       point++) {
    for (const bench_row *row = point->rows; row < point->rows + point->row_count; row++) {
      if (row->time.samples) least = fmin(least, row->time.low_ns);
      most = fmax(most, row->time.high_ns);
    }
  }
  const frame self = {(int)floor(log10(fmax(fmin(least, most), 1))), (int)floor(log10(most)) + 1,
                      results->point_count};
  for (int power = self.lowest; power <= self.highest; power++) {
    const double y = y_of(&self, pow(10, power));
    fprintf(out,
            "<path class=\"grid\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" "
            "text-anchor=\"end\">%s</text>",
            LEFT, y, WIDTH - RIGHT, LEFT - 8, y + 4, format_duration(pow(10, power)).text);
  }
  for (int64_t i = 0; i < results->point_count; i += 1 + (results->point_count - 1) / MOST_LABELS) {
    fprintf(out, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">", x_of(&self, i), HEIGHT - 12);
    print_text(out, TEXT_MARKUP, results->points[i].label);
    fputs("</text>", out);
  }
  return self;
}

// A line is dashed where the kernel is wrong.
static void print_series(const bench_results *results, const frame *axes, const bench_row *series,
                         FILE *out) {
  fprintf(out, "<g stroke=\"%s\" fill=\"%s\" stroke-width=\"2\">", colour_of(results, series),
          colour_of(results, series));
  double last_x = -1, last_y = 0;
  for (int64_t i = 0; i < results->point_count; i++) {
    const bench_point *point = &results->points[i];
    for (const bench_row *row = point->rows; row < point->rows + point->row_count; row++) {
      if (!is_same_row(row, series) || !row->time.samples) continue;
      const double x = x_of(axes, i), y = y_of(axes, row->time.median_ns);
      fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.5\"/><path d=\"M%.1f %.1fV%.1f\"/>", x, y,
              x, y_of(axes, row->time.low_ns), y_of(axes, row->time.high_ns));
      if (last_x >= 0) {
        fprintf(out, "<path d=\"M%.1f %.1fL%.1f %.1f\"%s/>", last_x, last_y, x, y,
                row->agreement == AGREEMENT_WRONG ? " stroke-dasharray=\"4 4\"" : "");
      }
      last_x = x;
      last_y = y;
    }
  }
  fputs("</g>", out);
}

static void print_chart(const bench_results *results, FILE *out) {
  fprintf(out,
          "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"The time of a call, by size\">",
          WIDTH, HEIGHT);
  const frame axes = print_axes(results, out);
  const bench_row *series;
  for (int64_t i = 0; (series = series_at(results, i)); i++)
    print_series(results, &axes, series, out);
  fputs("</svg><p>", out);
  for (int64_t i = 0; (series = series_at(results, i)); i++) {
    fprintf(out, "<span class=\"key\"><span style=\"color:%s\">&#9679;</span> ",
            colour_of(results, series));
    print_text(out, TEXT_MARKUP, series->name);
    fputs("</span> ", out);
  }
  fputs("</p>", out);
}

static void print_table(const bench_results *results, const bench_point *point, FILE *out) {
  double least = INFINITY;
  for (int64_t i = 0; i < point->row_count; i++) {
    if (point->rows[i].time.samples) least = fmin(least, point->rows[i].time.median_ns);
  }
  fputs("<h2>", out);
  print_text(out, TEXT_MARKUP, point->call);
  fputs(
      "</h2><table><tr><th>Kernel<th style=\"width:22%\">Speed<th class=\"number\">Median<th "
      "class=\"number\">Spread"
      "<th class=\"number\">Ratio<th>Result",
      out);
  for (const bench_row *row = point->rows; row < point->rows + point->row_count; row++) {
    fputs("<tr><td>", out);
    print_text(out, TEXT_MARKUP, row->name);
    fputs(row->is_default ? " *" : "", out);
    if (row->time.samples) {
      fprintf(out,
              "<td><div class=\"bar\" style=\"width:%.1f%%;background:%s\"></div><td "
              "class=\"number\">%s"
              "<td class=\"number\">%.1f%%<td class=\"number\">%.2f",
              100 * least / row->time.median_ns, colour_of(results, row),
              format_duration(row->time.median_ns).text, 100 * spread_of(row->time),
              row->time.median_ns / point->best_ns);
    } else {
      fputs("<td><td><td><td>", out);
    }
    fprintf(out, "<td class=\"%s\" title=\"", agreement_name(row));
    print_text(out, TEXT_MARKUP, row->reason);
    fprintf(out, "\">%s", agreement_name(row));
  }
  fputs("</table>", out);
}

od_status bench_write_html(const void *untyped, FILE *out) {
  const bench_results *results = untyped;
  fputs(
      "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" "
      "content=\"width=device-width\"><title>",
      out);
  print_text(out, TEXT_MARKUP, results->op);
  fprintf(out, "</title><style>%s</style><h1>", style);
  print_text(out, TEXT_MARKUP, results->op);
  fputs("</h1><p>The time of a call on ", out);
  print_text(out, TEXT_MARKUP, results->device_description);
  fputs(". * comes first in the usual order. A ratio is to the best that is not wrong.</p>", out);
  if (results->point_count > 1) print_chart(results, out);
  for (int64_t i = 0; i < results->point_count; i++) print_table(results, &results->points[i], out);
  fputs("</html>\n", out);
  return OD_OK;
}
