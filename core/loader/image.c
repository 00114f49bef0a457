#include "core/loader/image.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "core/base/fork.h"
#include "core/base/machine.h"
#include "core/loader/copy_patch.h"

enum { LONGEST_COPY_NAME = 249, NAME_BYTES = 64 };

// Newer kernels can refuse to run what was not created with this flag, and older ones refuse the
// flag.
#ifndef MFD_EXEC
#define MFD_EXEC 0x10u
#endif

typedef struct kept_image {
  image kept;
  atomic_int copy;  // Negative once it is closed.
  struct kept_image *next;
  char path[];
} kept_image;

static _Atomic(kept_image *) kept_images;

// The path by which the copy is opened; false without /proc. It names this process by number,
// because a debugger opens the same path from its own process.
static bool name_of_copy(int copy, char name[NAME_BYTES]) {
  char process[24] = "";
  if (readlink("/proc/self", process, sizeof process - 1) <= 0) return false;
  (void)snprintf(name, NAME_BYTES, "/proc/%s/fd/%d", process, copy);
  return true;
}

static bool is_mapped(const char *name) {
  void *library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (library) dlclose(library);
  return library;
}

// dlopen recognises a library by its path, and one that could not be unmapped still has the path of
// its old descriptor. So this moves the copy to a descriptor whose path is not in use.
static bool find_unused_name(int *copy, char name[NAME_BYTES]) {
  while (name_of_copy(*copy, name)) {
    if (!is_mapped(name)) return true;
    const int higher = fcntl(*copy, F_DUPFD_CLOEXEC, *copy + 1);
    if (higher < 0) return false;
    close(*copy);
    *copy = higher;
  }
  return false;
}

// Leaves the image without a copy if the system allows none. A ':' or '$' in the folder would not
// survive in a search path.
static od_status create_copy(const char *path, image *self) {
  const char *special = strpbrk(path, ":$");
  if ((special && strchr(special, '/')) ||
      !machine_allows_file_of(self->identity.size + MOST_PATCH_BYTES)) {
    return OD_OK;
  }
  const size_t length = strlen(path);
  const char *name = path + (length > LONGEST_COPY_NAME ? length - LONGEST_COPY_NAME : 0);
  self->copy = memfd_create(name, MFD_CLOEXEC | MFD_EXEC);
  if (self->copy < 0 && errno == EINVAL) self->copy = memfd_create(name, MFD_CLOEXEC);
  self->has_copy = self->copy >= 0;
  if (self->has_copy || !code_for_errno(errno, OD_CODE_OK)) return OD_OK;
  return od_errorf(OD_RESOURCE_EXHAUSTED, "it cannot be copied: %s", strerror(errno));
}

static od_status fill_copy(const char *path, int file, const copy_check *check, const image *self) {
  for (off_t done = 0; (uint64_t)done < self->identity.size;) {
    const ssize_t count = sendfile(self->copy, file, &done, self->identity.size - (uint64_t)done);
    if (count == 0) break;
    if (count > 0 || errno == EINTR) continue;
    return od_errorf(code_for_errno(errno, OD_FAILED_PRECONDITION), "it cannot be copied: %s",
                     strerror(errno));
  }
  struct stat facts;
  if (fstat(file, &facts) != 0 || !identities_match(identity_of(&facts), self->identity)) {
    return od_errorf(OD_ABORTED, "it changed while it was being loaded");
  }
  OD_TRY(check->admit(check, self->copy));
  elf_file copy;
  OD_TRY(elf_open(self->copy, self->identity.size, &copy));
  OD_TRY(patch_unique_symbols(&copy));
  // A setuid process does not honour $ORIGIN.
  if (getauxval(AT_SECURE)) return OD_OK;
  return patch_origin(&copy, (od_string){path, (uint64_t)(strrchr(path, '/') - path)});
}

// dlopen expands these variables even in an absolute path, and would then map a file that nobody
// has checked.
static od_status refuse_variables(const char *name) {
  static const char *const variables[] = {"ORIGIN", "LIB", "PLATFORM"};
  for (const char *at = strchr(name, '$'); at; at = strchr(at + 1, '$')) {
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
      if (!linker_variable_length(at, variables[i])) continue;
      return od_errorf(OD_INVALID_ARGUMENT,
                       "the dynamic linker would replace $%s in its path; move it", variables[i]);
    }
  }
  return OD_OK;
}

static od_status open_library(const char *name, image *self) {
  OD_TRY(refuse_variables(name));
  // Binding now turns a missing symbol into an error here, rather than a crash in some later call.
  self->library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (self->library) return OD_OK;
  const char *cause = dlerror();
  if (!cause) cause = "no reason was given";
  const size_t length = strlen(name);
  if (strncmp(cause, name, length) == 0 && cause[length] == ':') cause += length + 2;
  // The dynamic linker gives no error number.
  const bool is_shortage = machine_is_short_of_descriptors() || strstr(cause, strerror(ENOMEM));
  od_status status = od_errorf(is_shortage ? OD_RESOURCE_EXHAUSTED : OD_FAILED_PRECONDITION,
                               "it cannot be loaded: %s", cause);
  (void)dlerror();  // Frees the message.
  return status;
}

static void close_copy(image *self) {
  if (self->has_copy) close(self->copy);
  self->has_copy = false;
}

// A security policy may forbid running code from memory files, or opening /proc/PID/fd.
static bool can_be_run(const char *name) {
  const int file = open(name, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  void *page = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
  close(file);
  return page != MAP_FAILED && munmap(page, 1) == 0;
}

static bool is_denial(const char *cause) {
  return strstr(cause, "failed to map segment") || strstr(cause, strerror(EACCES)) ||
         strstr(cause, strerror(EPERM));
}

// Leaves the image unmapped and without a copy if the system denies it.
static od_status open_copy(image *self) {
  char name[NAME_BYTES];
  if (find_unused_name(&self->copy, name) && can_be_run(name)) {
    od_status status = open_library(name, self);
    if (od_status_code(status) != OD_FAILED_PRECONDITION || !is_denial(status->message)) {
      return status;
    }
    od_status_free(status);
  } else if (machine_is_short_of_descriptors()) {
    return od_errorf(OD_RESOURCE_EXHAUSTED, "it cannot be loaded: %s", strerror(EMFILE));
  }
  close_copy(self);
  return OD_OK;
}

od_status image_copy(const char *path, int file, file_identity identity, const copy_check *check,
                     image *out_image) {
  *out_image = (image){.identity = identity};
  OD_TRY(create_copy(path, out_image));
  return out_image->has_copy ? fill_copy(path, file, check, out_image) : OD_OK;
}

static od_status map_anew(const char *path, int file, bool in_place, const copy_check *check,
                          image *self) {
  if (!in_place) OD_TRY(image_copy(path, file, self->identity, check, self));
  fork_guard_begin();
  od_status status = self->has_copy ? open_copy(self) : OD_OK;
  if (!status && !self->library) status = open_library(path, self);
  if (!status) self->traits = library_inspect(self->library);
  fork_guard_end();
  OD_TRY(status);
  if (self->traits.is_nodelete || self->traits.may_leave_threads || self->traits.has_static_tls) {
    image_keep(self, path);
  }
  return OD_OK;
}

static bool find_kept(file_identity identity, image *out_image) {
  for (const kept_image *each = atomic_load(&kept_images); each; each = each->next) {
    if (!identities_match(each->kept.identity, identity)) continue;
    *out_image = each->kept;
    return true;
  }
  return false;
}

od_status image_map(const char *path, int file, file_identity identity, bool in_place,
                    const copy_check *check, image *out_image) {
  if (find_kept(identity, out_image)) return OD_OK;
  *out_image = (image){.identity = identity};
  od_status status = map_anew(path, file, in_place, check, out_image);
  if (!status) return OD_OK;
  close_copy(out_image);
  // Threads that mapped the file at the same time may have used up the reserve of static TLS.
  if (!find_kept(identity, out_image)) return status;
  od_status_free(status);
  return OD_OK;
}

// Without this, each reload of a plugin that stays mapped would leak a descriptor.
static void close_copies_of_earlier_builds(const char *path) {
  for (kept_image *each = atomic_load(&kept_images); each; each = each->next) {
    const int copy = strcmp(each->path, path) == 0 ? atomic_exchange(&each->copy, -1) : -1;
    if (copy >= 0) close(copy);
  }
}

void image_keep(image *self, const char *path) {
  if (self->is_kept) return;
  self->is_kept = true;
  int (*pause_openmp)(int) = (int (*)(int))dlsym(self->library, "omp_pause_resource_all");
  // LLVM's OpenMP library survives a fork by itself.
  if (pause_openmp && !dlsym(self->library, "__kmpc_fork_call")) {
    fork_pause_openmp_with(pause_openmp);
  }
  close_copies_of_earlier_builds(path);
  kept_image *added = malloc(sizeof *added + strlen(path) + 1);
  if (!added) return;
  added->kept = *self;
  // A file that could change again unseen is not shared.
  if (!identity_is_settled(self->identity)) added->kept.identity = (file_identity){0};
  atomic_init(&added->copy, self->has_copy ? self->copy : -1);
  memcpy(added->path, path, strlen(path) + 1);
  added->next = atomic_load(&kept_images);
  while (!atomic_compare_exchange_weak(&kept_images, &added->next, added)) continue;
}

void image_unmap(image *self) {
  if (self->library && !self->is_kept) {
    fork_guard_begin();
    dlclose(self->library);
    fork_guard_end();
  }
  if (!self->is_kept) close_copy(self);
  *self = (image){0};
}
