#include "sdk/libtensorflow/library.h"

#include <dlfcn.h>

#include "sdk/libtensorflow/buffer.h"
#include "sdk/libtensorflow/export.h"

// A library stays mapped, and is remembered, for as long as the process runs.
typedef struct TF_Library {
  void *handle;
  bool has_started;  // Its TF_InitKernel has been called.
  od_status error;   // Of its first registration that failed.
  od_wire_writer op_list;
  struct TF_Library *next;
} TF_Library;

static od_lock loading_lock = OD_LOCK_INIT;
static TF_Library *libraries;
static _Thread_local TF_Library *loading;

void report_registration(TF_Status *status, od_status outcome, const od_schema *defined) {
  if (loading && outcome) {
    keep_first_error(&loading->error, od_errorf(outcome->code, "%s", outcome->message));
  } else if (loading && defined) {
    keep_first_error(&loading->error, put_listed_op(&loading->op_list, defined));
  }
  report(status, outcome);
}

// Plugins link to this library as libtensorflow_framework.so.2. If the program did not load it by
// that name, opening the name here, where the run path finds it, makes the dynamic linker record it
// as an alias.
static void claim_framework_name(void) {
  void *self = dlopen("libtensorflow_framework.so.2", RTLD_LAZY | RTLD_NOLOAD);
  if (self) dlclose(self);
}

// A library's constructors may register ops, so it needs a record before dlopen returns the handle
// that shows whether it was loaded before.
static od_status open_library(const char *path, TF_Library **out_library) {
  TF_Library *fresh = calloc(1, sizeof *fresh);
  if (!fresh) return od_out_of_memory();
  claim_framework_name();
  loading = fresh;
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  TF_Library *known = libraries;
  while (known && known->handle != handle) known = known->next;
  if (handle && !known) {
    fresh->handle = handle;
    fresh->next = libraries;
    *out_library = libraries = fresh;
    return OD_OK;
  }
  od_status_free(fresh->error);
  free(fresh->op_list.data);
  free(fresh);
  *out_library = known;
  return known ? OD_OK : od_errorf(OD_NOT_FOUND, "%s", dlerror());
}

static od_status load(const char *path, bool starts_kernels, TF_Library **out_library) {
  if (!path || !*path) return od_errorf(OD_INVALID_ARGUMENT, "the library's path is empty");
  OD_TRY(open_library(path, out_library));
  TF_Library *library = loading = *out_library;
  if (starts_kernels && !library->has_started) {
    library->has_started = true;
    void (*start)(void) = (void (*)(void))dlsym(library->handle, "TF_InitKernel");
    if (start) start();
  }
  const od_error *error = library->error;
  return error ? od_errorf(error->code, "%s: %s", path, error->message) : OD_OK;
}

static TF_Library *load_locked(const char *path, bool starts_kernels, TF_Status *status) {
  TF_Library *library = NULL;
  // A plugin may load another, and then this thread already holds the lock.
  TF_Library *outer = loading;
  if (!outer && !acquire(&loading_lock, status)) return NULL;
  const bool is_loaded = report(status, load(path, starts_kernels, &library));
  loading = outer;
  if (!outer) od_lock_release(&loading_lock);
  return is_loaded ? library : NULL;
}

TF_API TF_Library *TF_LoadLibrary(const char *path, TF_Status *status) {
  return load_locked(path, false, status);
}

TF_API TF_Library *TF_LoadPluggableDeviceLibrary(const char *path, TF_Status *status) {
  return load_locked(path, true, status);
}

TF_API TF_Buffer TF_GetOpList(TF_Library *library) {
  return (TF_Buffer){library->op_list.data, library->op_list.size, NULL};
}

// A handle is the library's record, which outlives it.
TF_API void TF_DeleteLibraryHandle(TF_Library *library) { (void)library; }

TF_API void TF_DeletePluggableDeviceLibraryHandle(TF_Library *library) { (void)library; }
