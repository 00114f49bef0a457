// Removes unfinished files when a signal, such as that of Ctrl-C, ends the process. The process
// still dies of that signal. One that is ignored, or that has another handler, is left alone.
// Only the main thread may call these functions.
#ifndef SDK_CLI_INTERRUPTS_H_
#define SDK_CLI_INTERRUPTS_H_

// Such a signal waits from the first of these calls to the second, so that the steps between them
// all happen. They may nest. Nothing between them may wait for long.
void interrupts_defer(void);
void interrupts_resume(void);

// It starts as zeros.
typedef struct unfinished_file {
  const char *path;
  struct unfinished_file *next;
} unfinished_file;

// Call it with interrupts deferred since before the file was made. Both arguments must last until
// interrupts_forget_file.
void interrupts_watch_file(unfinished_file *file, const char *path);

// Accepts one that is not watched.
void interrupts_forget_file(unfinished_file *file);

#endif  // SDK_CLI_INTERRUPTS_H_
