// Removes unfinished files when a signal, such as that of Ctrl-C, ends the process. The process
// still dies of that signal. One that is ignored, or that has another handler, is left alone.
// Only the main thread may call these functions.
#ifndef SDK_CLI_INTERRUPTS_H_
#define SDK_CLI_INTERRUPTS_H_

// These two block and unblock those signals, so that the steps between them cannot be interrupted.
// The calls may nest. The steps must be quick.
void interrupts_defer(void);
void interrupts_resume(void);

// It starts as zeros.
typedef struct unfinished_file {
  const char *path;
  struct unfinished_file *next;
} unfinished_file;

// Defer interrupts before creating the file, and until this has been called. Both arguments must
// stay valid until interrupts_forget_file.
void interrupts_watch_file(unfinished_file *file, const char *path);

// Accepts a file that is not being watched.
void interrupts_forget_file(unfinished_file *file);

#endif  // SDK_CLI_INTERRUPTS_H_
