// A saved JSON report, as the record that one very file has passed.
#ifndef SDK_CONFORMANCE_REPORT_RECORD_H_
#define SDK_CONFORMANCE_REPORT_RECORD_H_

#include <stdbool.h>

enum { SHA256_TEXT_SIZE = 65 };

// In hexadecimal. False if the file cannot be read.
bool hash_file(const char *path, char out_text[SHA256_TEXT_SIZE]);

// Whether a .json file in the plugin's folder reports that all of this file passed.
bool record_says_passed(const char *plugin);

#endif  // SDK_CONFORMANCE_REPORT_RECORD_H_
