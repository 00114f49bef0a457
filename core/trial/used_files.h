// Lists the files on which the outcome of a trial depends.
#ifndef CORE_TRIAL_USED_FILES_H_
#define CORE_TRIAL_USED_FILES_H_

#include "core/loader/trial_cache.h"

// The libraries that this process has mapped, and each folder in which a new file could take the
// place of one. `out_files` starts as zeros, and stays empty if they do not all fit.
void list_used_files(trial_file_list *out_files);

#endif  // CORE_TRIAL_USED_FILES_H_
