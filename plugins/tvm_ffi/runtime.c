#include "plugins/tvm_ffi/runtime.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>

#define RUNTIME_NAME "libtvm_ffi.so"

// It is global, because a library from TVM uses its functions without naming it.
static od_status open_library(description *text, const char *plugin_path, void **out_library) {
  if (text->option) return description_open_library(text, text->option, RTLD_GLOBAL, out_library);
  const int flags = RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE;
  const char *named = secure_getenv("OPDOCK_TVM_FFI");
  // In opdock's wheel, this plugin is five folders below the other packages.
  char beside[PATH_MAX];
  (void)snprintf(beside, sizeof beside, "%.*s../../../../../tvm_ffi/lib/" RUNTIME_NAME,
                 (int)(strrchr(plugin_path, '/') + 1 - plugin_path), plugin_path);
  *out_library = dlopen(RUNTIME_NAME, flags | RTLD_NOLOAD);
  if (!*out_library) *out_library = dlopen(named && *named ? named : beside, flags);
  if (!*out_library && !(named && *named)) *out_library = dlopen(RUNTIME_NAME, flags);
  if (*out_library) return OD_OK;
  text->line = 0;
  return od_errorf(
      OD_UNAVAILABLE,
      "it needs " RUNTIME_NAME
      ": install apache-tvm-ffi beside opdock's wheel, or name the file in OPDOCK_TVM_FFI (%s)",
      dlerror());
}

od_status runtime_open(description *text, const char *plugin_path, runtime *out) {
  const struct {
    const char *name;
    void *slot;
  } functions[] = {{"TVMFFIFunctionGetGlobal", (void *)&out->find_global},
                   {"TVMFFIFunctionCall", (void *)&out->call},
                   {"TVMFFIObjectDecRef", (void *)&out->release},
                   {"TVMFFIErrorMoveFromRaised", (void *)&out->take_error},
                   {"TVMFFITensorFromDLPack", (void *)&out->wrap_tensor},
                   {"TVMFFIEnvSetStream", (void *)&out->set_stream}};
  void *library;
  OD_TRY(open_library(text, plugin_path, &library));
  od_status status = OD_OK;
  for (size_t i = 0; !status && i < sizeof functions / sizeof *functions; i++) {
    void *address = dlsym(library, functions[i].name);
    memcpy(functions[i].slot, (void *)&address, sizeof address);
    if (!address) status = od_errorf(OD_UNAVAILABLE, "the runtime has no %s", functions[i].name);
  }
  dlclose(library);
  return status;
}

static od_code code_of(TVMFFIByteArray kind) {
  static const struct {
    const char *kind;
    od_code code;
  } codes[] = {{"ValueError", OD_INVALID_ARGUMENT},
               {"TypeError", OD_INVALID_ARGUMENT},
               {"IndexError", OD_OUT_OF_RANGE},
               {"MemoryError", OD_RESOURCE_EXHAUSTED},
               {"NotImplementedError", OD_UNIMPLEMENTED}};
  for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) {
    if (strlen(codes[i].kind) == kind.size && memcmp(codes[i].kind, kind.data, kind.size) == 0)
      return codes[i].code;
  }
  return OD_INTERNAL;
}

od_status runtime_check(const runtime *self, int outcome) {
  if (!outcome) return OD_OK;
  void *error = NULL;
  self->take_error(&error);
  // That is what TVM's code does when it gets no workspace.
  if (!error)
    return od_errorf(OD_RESOURCE_EXHAUSTED,
                     "it returned %d without an error, perhaps for lack of memory", outcome);
  // An error's kind and message follow its header.
  const TVMFFIByteArray *texts = (const TVMFFIByteArray *)((const TVMFFIObject *)error + 1);
  od_status status = od_errorf(code_of(texts[0]), "%.*s: %.*s", (int)texts[0].size, texts[0].data,
                               (int)texts[1].size, texts[1].data);
  self->release(error);
  return status;
}

static od_status call_global(const runtime *self, const char *global, TVMFFIAny *arguments,
                             int32_t count, TVMFFIAny *out_result) {
  void *function = NULL;
  *out_result = (TVMFFIAny){0};
  OD_TRY(runtime_check(self,
                       self->find_global(&(TVMFFIByteArray){global, strlen(global)}, &function)));
  if (!function) return od_errorf(OD_UNAVAILABLE, "the runtime has no %s", global);
  od_status status = runtime_check(self, self->call(function, arguments, count, out_result));
  self->release(function);
  return status;
}

od_status runtime_load_module(const runtime *self, void *library, TVMFFIAny *out_module) {
  struct link_map *mapped;
  if (dlinfo(library, RTLD_DI_LINKMAP, (void *)&mapped) != 0)
    return od_errorf(OD_INTERNAL, "%s", dlerror());
  // The general loader would go by the file's suffix, and so refuse NAME.so.1.
  TVMFFIAny arguments[] = {any_pointer(kTVMFFIRawStr, mapped->l_name),
                           any_pointer(kTVMFFIRawStr, "so")};
  return call_global(self, "ffi.Module.load_from_file.so", arguments, 2, out_module);
}

od_status runtime_find_function(const runtime *self, TVMFFIAny module, const char *wanted,
                                void **out_function) {
  TVMFFIAny arguments[] = {module, any_pointer(kTVMFFIRawStr, wanted), {kTVMFFIBool, 0, true}},
            found;
  OD_TRY(call_global(self, "ffi.ModuleGetFunction", arguments, 3, &found));
  *out_function = object_in(found);
  return *out_function
             ? OD_OK
             : od_errorf(OD_NOT_FOUND,
                         "the library has no function %s, which would be the symbol __tvm_ffi_%s",
                         wanted, wanted);
}
