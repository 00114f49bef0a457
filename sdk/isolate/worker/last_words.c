#include "sdk/isolate/worker/last_words.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  SIGNAL_STACK_BYTES = 1 << 17,
  STACK_MARGIN_BYTES = 4096,
  MOST_FRAMES = 32,
  PATIENCE_SECONDS = 2
};

static control_page *control;
static _Thread_local int lane;
static _Thread_local uintptr_t stack_limit;

// The file has been loaded, so it is taken to be well formed. A fault here only loses the name.
static const char *function_in_file(const char *file, uintptr_t offset) {
  const ElfW(Ehdr) *header = (const void *)file;
  const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
  for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
    if (table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) continue;
    const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);
    for (const ElfW(Sym) *each = symbols; each < symbols + table->sh_size / sizeof *each; each++) {
      if (ELF64_ST_TYPE(each->st_info) == STT_FUNC && offset - each->st_value < each->st_size) {
        return file + sections[table->sh_link].sh_offset + each->st_name;
      }
    }
  }
  return NULL;
}

static const char *function_at(const Dl_info *object, const void *address) {
  const int descriptor = open(object->dli_fname, O_RDONLY | O_CLOEXEC);
  struct stat facts;
  if (descriptor < 0 || fstat(descriptor, &facts) != 0) return NULL;
  const char *file = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  return file == MAP_FAILED
             ? NULL
             : function_in_file(file, (uintptr_t)address - (uintptr_t)object->dli_fbase);
}

static bool is_run_time_library(const char *path) {
  static const char *const names[] = {"/libc.so",   "/libm.so",       "/libstdc++",
                                      "/libgcc_s",  "/libasan",       "/libtsan",
                                      "/libopdock", "/opdock-worker", "linux-vdso"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    if (strstr(path, names[i])) return true;
  }
  return false;
}

// Only the first thread to die speaks. Not all of this is safe in a handler, so an alarm ends a
// hang.
static void speak(const char *detail) {
  static atomic_flag has_spoken = ATOMIC_FLAG_INIT;
  if (atomic_flag_test_and_set(&has_spoken)) sleep(PATIENCE_SECONDS);
  alarm(PATIENCE_SECONDS);
  control->culprit = lane;
  (void)snprintf(control->detail, CAUSE_BYTES, "%s", detail);
  void *frames[MOST_FRAMES];
  for (int i = 0, count = backtrace(frames, MOST_FRAMES); i < count; i++) {
    Dl_info object;
    if (!dladdr(frames[i], &object) || is_run_time_library(object.dli_fname)) continue;
    // A return address may lie just past a function that ends with a call.
    const char *name = function_at(&object, (char *)frames[i] - 1);
    if (!name) name = function_at(&object, frames[i]);
    if (name) (void)snprintf(control->detail, CAUSE_BYTES, "%s in %s", detail, name);
    break;
  }
}

static uintptr_t stack_pointer_of(const ucontext_t *context) {
#ifdef __x86_64__
  return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
#else
  return context->uc_mcontext.sp;
#endif
}

static void on_signal(int number, siginfo_t *facts, void *context) {
  const bool is_overflow =
      number == SIGSEGV && stack_pointer_of(context) < stack_limit + STACK_MARGIN_BYTES;
  // A signal from another process is no call's fault.
  if (facts->si_code > 0 || facts->si_pid == getpid())
    speak(is_overflow && stack_limit ? " from a stack overflow" : "");
  (void)raise(number);
}

static void on_exit_call(void) { speak(""); }

void last_words_install(control_page *page) {
  static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
  control = page;
  (void)backtrace((void *[1]){NULL}, 1);  // The first call loads a library.
  const struct sigaction action = {.sa_sigaction = on_signal,
                                   .sa_flags = SA_SIGINFO | SA_ONSTACK | (int)SA_RESETHAND};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
    sigaction(numbers[i], &action, NULL);
  (void)atexit(on_exit_call);
}

void last_words_serve(int lane_number) {
  lane = lane_number;
  pthread_attr_t attributes;
  if (stack_limit || !control || pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void *lowest;
  pthread_attr_getstack(&attributes, &lowest, &(size_t){0});
  pthread_attr_destroy(&attributes);
  stack_limit = (uintptr_t)lowest;
  void *spare =
      mmap(NULL, SIGNAL_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (spare != MAP_FAILED)
    sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = SIGNAL_STACK_BYTES}, NULL);
}
