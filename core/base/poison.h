// Tells AddressSanitizer which memory the core has set aside, so that padding and reuse do not hide
// a kernel's overrun.
#ifndef CORE_BASE_POISON_H_
#define CORE_BASE_POISON_H_

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define POISON(address, bytes) ASAN_POISON_MEMORY_REGION(address, bytes)
#define UNPOISON(address, bytes) ASAN_UNPOISON_MEMORY_REGION(address, bytes)
#else
#define POISON(address, bytes) ((void)(address), (void)(bytes))
#define UNPOISON(address, bytes) ((void)(address), (void)(bytes))
#endif

#endif  // CORE_BASE_POISON_H_
