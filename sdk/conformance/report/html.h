// What the parts of the HTML report share.
#ifndef SDK_CONFORMANCE_REPORT_HTML_H_
#define SDK_CONFORMANCE_REPORT_HTML_H_

#include "sdk/conformance/report/report.h"

// `before` and `after` are markup, and `text` is not.
void print_between(FILE *out, const char *before, const char *text, const char *after);

// The op × dtype × device matrix, if any kernel ran.
void print_matrix(FILE *out, const suite *results);

#endif  // SDK_CONFORMANCE_REPORT_HTML_H_
