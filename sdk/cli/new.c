// `opdock new`: copies the installed template into a new folder, under the plugin's own names.
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sdk/cli/commands.h"
#include "sdk/cli/installation.h"
#include "sdk/cli/interrupts.h"
#include "sdk/cli/text.h"

// What the template calls the plugin, its Python package and its op.
#define TEMPLATE_PLUGIN "my_plugin"
#define TEMPLATE_PACKAGE "my_package"
#define TEMPLATE_OP "MyPlugin"
// A link from the project to the installation, so that no build file has to quote a path.
#define PREFIX_LINK ".opdock"

enum { MAX_NAME = 64, MAX_OP_NAME = 2 * MAX_NAME, MAX_TEMPLATE_BYTES = 1 << 16 };
enum { BASE = 1, CMAKE = 2, BAZEL = 4, CUDA = 8, VULKAN = 16, IN_C = 32, IN_CXX = 64, WHEEL = 128 };

typedef struct template_file {
  const char *source;
  const char *target;  // Null for the same name.
  unsigned parts;      // The file is copied if any of these parts is wanted.
} template_file;

static const template_file files[] = {
    {TEMPLATE_PLUGIN ".c", NULL, IN_C},
    {TEMPLATE_PLUGIN ".cc", NULL, IN_CXX},
    {TEMPLATE_PLUGIN ".cases.json", NULL, BASE},
    {"Makefile", NULL, BASE},
    {"opdock.mk", NULL, BASE},
    {"gitignore", ".gitignore", BASE},
    {TEMPLATE_PLUGIN "_reference.c", NULL, CUDA | VULKAN},
    {TEMPLATE_PLUGIN ".cu", NULL, CUDA},
    {TEMPLATE_PLUGIN "_cuda.c", NULL, CUDA},
    {TEMPLATE_PLUGIN ".comp", NULL, VULKAN},
    {TEMPLATE_PLUGIN "_vulkan.c", NULL, VULKAN},
    {"CMakeLists.txt", NULL, CMAKE},
    {"pyproject.toml.in", "pyproject.toml", WHEEL},
    {"hatch_build.py", NULL, WHEEL},
    {"BUILD.in", "BUILD", BAZEL},
    {"WORKSPACE.in", "WORKSPACE", BAZEL},
    {"bazelrc", ".bazelrc", BAZEL},
    {"bazelignore", ".bazelignore", BAZEL},
};

enum { FILE_COUNT = sizeof files / sizeof *files };

typedef struct project {
  const char *path;
  char name[MAX_NAME + 1];
  char op[MAX_OP_NAME + 1];
  char prefix[PATH_MAX];
  char templates[PATH_MAX];
  unsigned parts;
  int folder;
} project;

// The name is the path's last part. It goes into file names, C strings and build files as it is.
static od_status choose_name(project *self) {
  const char *end = self->path + strlen(self->path);
  while (end > self->path && end[-1] == '/') end--;
  const char *start = end;
  while (start > self->path && start[-1] != '/') start--;
  bool is_valid = end > start && end - start <= MAX_NAME && isalnum((unsigned char)*start);
  for (const char *c = start; c < end; c++) {
    is_valid &= isalnum((unsigned char)*c) || *c == '_' || *c == '-';
  }
  if (!is_valid) {
    return od_errorf(
        OD_INVALID_ARGUMENT,
        "'%.*s' cannot name a plugin: use up to %d ASCII letters, digits, '_' and '-', "
        "starting with a letter or a digit",
        (int)(end - start), start, MAX_NAME);
  }
  memcpy(self->name, start, (size_t)(end - start));
  char installed[PATH_MAX + 2 * MAX_NAME];
  snprintf(installed, sizeof installed, "%s/lib/opdock/plugins/%s.so", self->prefix, self->name);
  if (access(installed, F_OK) != 0) return OD_OK;
  return od_errorf(OD_ALREADY_EXISTS,
                   "a plugin called '%s' is installed, as %s; choose another name", self->name,
                   installed);
}

static bool is_listed(const od_list *names, const char *name) {
  for (int64_t i = 0; i < names->count; i++) {
    if (strcmp(names->items[i], name) == 0) return true;
  }
  return false;
}

// rms_norm gives RmsNorm. "My" goes before a name that starts with a digit, or that an op has.
static od_status choose_op(project *self, od_context *context) {
  size_t length = 0;
  for (const char *c = self->name; *c; c++) {
    const bool starts_word = c == self->name || !isalnum((unsigned char)c[-1]);
    if (isalnum((unsigned char)*c)) self->op[length++] = (char)(starts_word ? toupper(*c) : *c);
  }
  od_list *ops;
  OD_TRY(od_context_list_ops(context, &ops));
  for (; (isdigit(*self->op) || is_listed(ops, self->op)) && length + 2 <= MAX_OP_NAME;
       length += 2) {
    memmove(self->op + 2, self->op, length);
    memcpy(self->op, "My", 2);
  }
  od_list_free(ops);
  return OD_OK;
}

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

static void target_name(const project *self, const template_file *file, char out[NAME_MAX]) {
  if (starts_with(file->source, TEMPLATE_PLUGIN)) {
    snprintf(out, NAME_MAX, "%s%s", self->name, file->source + strlen(TEMPLATE_PLUGIN));
  } else {
    snprintf(out, NAME_MAX, "%s", file->target ? file->target : file->source);
  }
}

static od_status read_template(const project *self, const char *name, char *out_text) {
  char path[PATH_MAX + NAME_MAX];
  snprintf(path, sizeof path, "%s/%s", self->templates, name);
  FILE *in = fopen(path, "re");
  if (!in) return file_error(errno, "read", path);
  out_text[fread(out_text, 1, MAX_TEMPLATE_BYTES - 1, in)] = '\0';
  const int problem = ferror(in) ? errno : feof(in) ? 0 : EFBIG;
  fclose(in);
  return problem ? file_error(problem, "read", path) : OD_OK;
}

static od_status write_file(const project *self, const template_file *file) {
  char text[MAX_TEMPLATE_BYTES] = "", name[NAME_MAX];
  OD_TRY(read_template(self, file->source, text));
  target_name(self, file, name);
  const int descriptor = openat(self->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  FILE *out = descriptor < 0 ? NULL : fdopen(descriptor, "w");
  if (!out) {
    od_status status = file_error(errno, "write", name);
    if (descriptor >= 0) close(descriptor);
    return status;
  }
  for (const char *next = text; *next;) {
    if (starts_with(next, TEMPLATE_PLUGIN)) {
      fputs(self->name, out);
      next += strlen(TEMPLATE_PLUGIN);
    } else if (starts_with(next, TEMPLATE_PACKAGE)) {
      for (const char *c = self->name; *c; c++) fputc(*c == '-' ? '_' : *c, out);
      next += strlen(TEMPLATE_PACKAGE);
    } else if (starts_with(next, TEMPLATE_OP)) {
      fputs(self->op, out);
      next += strlen(TEMPLATE_OP);
    } else {
      fputc(*next++, out);
    }
  }
  const bool failed = ferror(out);
  return fclose(out) != 0 || failed ? file_error(errno, "write", name) : OD_OK;
}

static od_status fill_folder(const project *self) {
  for (const template_file *file = files; file < files + FILE_COUNT; file++) {
    if (file->parts & self->parts) OD_TRY(write_file(self, file));
  }
  // Where links are impossible, make and CMake still find the installation by PATH.
  if (symlinkat(self->prefix, self->folder, PREFIX_LINK) == 0) return OD_OK;
  return self->parts & BAZEL ? file_error(errno, "make the link", PREFIX_LINK) : OD_OK;
}

// Leaves a whole project or nothing.
static od_status make_folder(project *self) {
  if (mkdir(self->path, 0777) != 0) {
    if (errno != EEXIST) return file_error(errno, "make the folder", self->path);
    return od_errorf(OD_ALREADY_EXISTS, "%s exists, and was left alone; choose another name",
                     self->path);
  }
  self->folder = open(self->path, O_DIRECTORY | O_CLOEXEC);
  od_status status = self->folder < 0 ? file_error(errno, "open", self->path) : fill_folder(self);
  for (const template_file *file = files; status && file < files + FILE_COUNT; file++) {
    char name[NAME_MAX];
    target_name(self, file, name);
    unlinkat(self->folder, name, 0);
  }
  if (status) rmdir(self->path);
  if (self->folder >= 0) close(self->folder);
  return status;
}

static void print_next_steps(const project *self) {
  printf("Made the plugin %s, whose op %s is in %s.%s. To build and check it:\n\n  cd ", self->name,
         self->op, self->name, self->parts & IN_CXX ? "cc" : "c");
  if (*self->path == '-') fputs("./", stdout);
  print_shell_word(stdout, self->path);
  puts("\n  make check");
  if (self->parts & WHEEL) puts("\nTo make its wheel:\n\n  pip wheel --no-deps .");
  if (self->parts & CMAKE) {
    printf("\nWith CMake:\n\n  cmake -B build && cmake --build build && opdock check build/%s.so\n",
           self->name);
  }
  if (self->parts & BAZEL) {
    printf("\nWith Bazel:\n\n  bazel build //:all && opdock check bazel-bin/out/%s.so\n",
           self->name);
  }
}

od_status command_new(od_context *context, const cli_options *options) {
  project self = {.path = options->operand,
                  .parts = BASE | (options->cxx ? IN_CXX : IN_C) | (options->cmake ? CMAKE : 0) |
                           (options->bazel ? BAZEL : 0) | (options->cuda ? CUDA : 0) |
                           (options->vulkan ? VULKAN : 0) | (options->wheel ? WHEEL : 0)};
  OD_TRY(installed_path("..", self.prefix));
  OD_TRY(installed_path("../share/opdock/template", self.templates));
  OD_TRY(choose_name(&self));
  OD_TRY(choose_op(&self, context));
  interrupts_defer();
  od_status status = make_folder(&self);
  interrupts_resume();
  OD_TRY(status);
  print_next_steps(&self);
  return OD_OK;
}
