// A temporary folder for a case whose op writes files.
#include <errno.h>
#include <ftw.h>
#include <limits.h>

#include "sdk/cli/text.h"
#include "sdk/conformance/cases/case.h"

enum { OPEN_FOLDERS = 8 };

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
  (void)facts, (void)kind, (void)place;
  remove(path);
  return 0;
}

static void remove_folder(void *path) {
  nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

const char *case_make_folder(od_case *c) {
  test_case *self = (test_case *)c;
  const char *base = getenv("TMPDIR");
  char *path = case_allocate(self, PATH_MAX, 1);
  snprintf(path, PATH_MAX, "%s/opdock-check-XXXXXX", base && *base ? base : "/tmp");
  if (!mkdtemp(path)) must(file_error(errno, "make", path));
  case_own(self, remove_folder, path);
  return path;
}
