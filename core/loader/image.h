// A plugin's code in memory. It is mapped from a private copy of the file, so that overwriting the
// file cannot change or remove pages that are in use, and two builds can be mapped side by side.
#ifndef CORE_LOADER_IMAGE_H_
#define CORE_LOADER_IMAGE_H_

#include "core/loader/identity.h"
#include "core/loader/library_traits.h"
#include "opdock/status.h"

// All zeros is an image that is not mapped.
typedef struct image {
  void *library;
  bool has_copy;
  int copy;  // Debuggers read symbols through this descriptor, so it stays open.
  bool is_kept;
  library_traits traits;
  file_identity identity;
} image;

// Looks at the private copy before anything changes or maps it. An error refuses the plugin.
typedef struct copy_check {
  od_status (*admit)(const struct copy_check *self, int copy);
} copy_check;

// Maps the plugin. `file` is open at the absolute `path`, and must still have `identity` once it
// has been copied. With `in_place`, or if the system allows no copy, the file itself is mapped. An
// image that is unsafe to unmap, or to map twice, is kept: see image_keep. An error gives the
// cause, without the path.
OD_MUST_USE od_status image_map(const char *path, int file, file_identity identity, bool in_place,
                                const copy_check *check, image *out_image);

// Only makes the private copy, for another process to map. The system may allow none.
OD_MUST_USE od_status image_copy(const char *path, int file, file_identity identity,
                                 const copy_check *check, image *out_image);

// Marks the image as never to be unmapped. Later calls of image_map for the same file share it.
void image_keep(image *self, const char *path);

void image_unmap(image *self);

#endif  // CORE_LOADER_IMAGE_H_
