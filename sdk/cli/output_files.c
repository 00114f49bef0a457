#include "sdk/cli/output_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "sdk/cli/interrupts.h"
#include "sdk/cli/text.h"

typedef struct output_file {
  const char *path;  // As it was given.
  bool exists;
  struct stat status;  // Of the file, or of its folder if it does not exist.
  // These fields are for a file that is replaced by renaming. `place` always contains a '/', and is
  // not a symbolic link.
  char *place;
  char *temporary;  // Holds the new content; after an exchange, the old.
  unfinished_file unfinished;
  // These fields are for any other output, such as a pipe.
  char *bytes;
  size_t size;
} output_file;

struct output_files {
  int64_t count;
  output_file files[];
};

enum { MAX_LINKS = 40, MAX_NAME_TRIES = 1000 };

static od_status write_error(const output_file *file) {
  return file_error(errno, "write", file->path);
}

static const char *name_of(const char *place) { return strrchr(place, '/') + 1; }

// The path of `name` in the folder of `place`, or null.
static char *beside(const char *place, const char *name) {
  char *path;
  const int folder_length = name[0] == '/' ? 0 : (int)(name_of(place) - place);
  return asprintf(&path, "%.*s%s", folder_length, place, name) < 0 ? NULL : path;
}

static bool same_inode(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// A link in /proc refers to an open file, so replacing the file of that name would not reach it.
static bool is_in_proc(const char *place) {
  char *folder = beside(place, ".");
  struct statfs system;
  const bool found = folder && statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
  free(folder);
  return found;
}

// Sets `place`, following links even to a file that does not exist yet.
static od_status follow_links(output_file *file) {
  file->place = beside("./", file->path);
  for (int links = 0; file->place && links < MAX_LINKS; links++) {
    char target[PATH_MAX + 1];
    const ssize_t length = readlink(file->place, target, PATH_MAX);
    if (length < 0) return OD_OK;
    target[length] = '\0';
    char *link = file->place;
    const bool is_open_file = is_in_proc(link);
    file->place = is_open_file ? NULL : beside(link, target);
    free(link);
    if (is_open_file) return OD_OK;
  }
  return file_error(file->place ? ELOOP : ENOMEM, "write", file->path);
}

static od_status locate(output_file *file) {
  file->exists = stat(file->path, &file->status) == 0;
  if (!file->exists && errno != ENOENT) return write_error(file);
  if (file->exists && S_ISDIR(file->status.st_mode)) return file_error(EISDIR, "write", file->path);
  if (file->exists && !S_ISREG(file->status.st_mode)) return OD_OK;
  OD_TRY(follow_links(file));
  if (!file->place) return OD_OK;
  if (file->exists && access(file->place, W_OK) != 0) return write_error(file);
  char *folder = beside(file->place, ".");
  const bool usable =
      folder && access(folder, W_OK) == 0 && (file->exists || stat(folder, &file->status) == 0);
  od_status status = usable ? OD_OK : file_error(errno, "make a file beside", file->path);
  free(folder);
  return status;
}

// Whether two outputs are the same file. Streams do not collide, since several results can be
// written to one in turn.
static bool collide(const output_file *a, const output_file *b) {
  if ((!a->place && !b->place) || !same_inode(&a->status, &b->status)) return false;
  return !a->place || !b->place || a->exists || strcmp(name_of(a->place), name_of(b->place)) == 0;
}

static od_status locate_all(output_files *files, const char *const *paths) {
  for (int64_t i = 0; i < files->count; i++) {
    output_file *file = &files->files[i];
    file->path = paths[i];
    if (!file->path) continue;
    OD_TRY(locate(file));
    for (const output_file *other = files->files; other < file; other++) {
      if (other->path && collide(file, other)) {
        return od_errorf(OD_INVALID_ARGUMENT, "the outputs %s and %s are the same file",
                         other->path, file->path);
      }
    }
  }
  return OD_OK;
}

od_status output_files_create(const char *const *paths, int64_t count, output_files **out_files) {
  output_files *files = calloc(1, sizeof *files + (size_t)count * sizeof(output_file));
  if (!files) return od_out_of_memory();
  files->count = count;
  od_status status = locate_all(files, paths);
  if (status) output_files_free(files);
  *out_files = status ? NULL : files;
  return status;
}

// Not mkstemp, because a new file should get the permissions that the umask and the folder give.
static int create_temporary(output_file *file, int64_t index) {
  for (int tries = 0; tries < MAX_NAME_TRIES; tries++) {
    char name[64];
    snprintf(name, sizeof name, ".opdock-%d-%lld-%d", getpid(), (long long)index, tries);
    char *path = beside(file->place, name);
    if (!path) break;
    const int descriptor =
        open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->exists ? 0600 : 0666);
    if (descriptor >= 0) {
      file->temporary = path;
      interrupts_watch_file(&file->unfinished, path);
      return descriptor;
    }
    free(path);
    if (errno != EEXIST) break;
  }
  return -1;
}

static FILE *open_temporary(output_file *file, int64_t index) {
  interrupts_defer();
  const int descriptor = create_temporary(file, index);
  interrupts_resume();
  if (descriptor < 0) return NULL;
  if (file->exists) {
    // Failures are ignored: only root may change a file's owner, and some file systems have no
    // modes.
    const bool same_group = fchown(descriptor, file->status.st_uid, file->status.st_gid) == 0 ||
                            fchown(descriptor, (uid_t)-1, file->status.st_gid) == 0;
    fchmod(descriptor, file->status.st_mode & (same_group ? 0777 : 0707));
  }
  FILE *stream = fdopen(descriptor, "wb");
  if (!stream) close(descriptor);
  return stream;
}

static od_status close_checked(const output_file *file, FILE *stream) {
  const int earlier = ferror(stream) ? (errno ? errno : EIO) : 0;
  if (fclose(stream) != 0) return write_error(file);
  return earlier ? file_error(earlier, "write", file->path) : OD_OK;
}

od_status output_files_write(output_files *files, int64_t index, write_fn writer,
                             const void *content) {
  output_file *file = &files->files[index];
  if (!file->path) return OD_OK;
  FILE *stream =
      file->place ? open_temporary(file, index) : open_memstream(&file->bytes, &file->size);
  if (!stream) return write_error(file);
  od_status status = writer(content, stream);
  od_status closing = close_checked(file, stream);
  if (!closing) return od_status_prefix(status, "%s", file->path);
  od_status_free(status);
  return closing;
}

static od_status write_directly(const output_file *file) {
  // Opening stdout again would truncate it, and fails if it is a socket.
  struct stat standard;
  if (fstat(STDOUT_FILENO, &standard) == 0 && same_inode(&standard, &file->status)) {
    if (fwrite(file->bytes, 1, file->size, stdout) != file->size) return write_error(file);
    return flush_stdout();
  }
  FILE *stream = fopen(file->path, "ab");
  if (!stream) return write_error(file);
  fwrite(file->bytes, 1, file->size, stream);
  return close_checked(file, stream);
}

static int exchange(const output_file *file) {
  return renameat2(AT_FDCWD, file->temporary, AT_FDCWD, file->place, RENAME_EXCHANGE);
}

static void forget_temporary(output_file *file) {
  interrupts_forget_file(&file->unfinished);
  free(file->temporary);
  file->temporary = NULL;
}

// Exchanges the two files where the file system can, because an exchange can be undone.
static od_status put_in_place(output_file *file) {
  if (file->exists && exchange(file) == 0) return OD_OK;
  if (rename(file->temporary, file->place) != 0) return write_error(file);
  forget_temporary(file);
  return OD_OK;
}

static void take_back(const output_file *file) {
  if (file->temporary) {
    exchange(file);
  } else if (file->place && !file->exists) {
    unlink(file->place);
  }
}

static od_status put_all_in_place(output_files *files) {
  for (int64_t i = 0; i < files->count; i++) {
    od_status status = files->files[i].temporary ? put_in_place(&files->files[i]) : OD_OK;
    if (!status) continue;
    while (i-- > 0) take_back(&files->files[i]);
    return status;
  }
  return OD_OK;
}

od_status output_files_commit(output_files *files) {
  for (int64_t i = 0; i < files->count; i++) {
    if (files->files[i].bytes) OD_TRY(write_directly(&files->files[i]));
  }
  interrupts_defer();
  od_status status = put_all_in_place(files);
  interrupts_resume();
  return status;
}

void output_files_free(output_files *files) {
  for (int64_t i = 0; files && i < files->count; i++) {
    output_file *file = &files->files[i];
    if (file->temporary) unlink(file->temporary);
    forget_temporary(file);
    free(file->place);
    free(file->bytes);
  }
  free(files);
}
