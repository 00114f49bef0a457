#include "plugins/summary/event_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "opdock/sdk/crc32c.h"
#include "opdock/sdk/lock.h"
#include "opdock/sdk/proto_fields.h"
#include "opdock/sdk/wire_writer.h"

enum { LENGTH_BYTES = 8, CHECKSUM_BYTES = 4, HEADER_BYTES = LENGTH_BYTES + CHECKSUM_BYTES };

struct event_file {
  od_lock lock;
  int descriptor;  // Negative once it is closed.
  char path[PATH_MAX];
};

static od_code code_for_errno(int number) {
  switch (number) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
      return OD_RESOURCE_EXHAUSTED;
    case EACCES:
    case EPERM:
    case EROFS:
      return OD_PERMISSION_DENIED;
    case ENOENT:
      return OD_NOT_FOUND;
    case ENAMETOOLONG:
      return OD_INVALID_ARGUMENT;
    case EIO:
      return OD_DATA_LOSS;
    default:
      return OD_FAILED_PRECONDITION;
  }
}

static od_status system_error(int number, const char *action, const char *path) {
  char buffer[128];
  return od_errorf(code_for_errno(number), "cannot %s '%s': %s", action, path,
                   strerror_r(number, buffer, sizeof buffer));
}

// Makes each folder that `path` passes through.
static od_status make_parents(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
      return system_error(errno, "make the folder", path);
    *slash = '/';
  }
  return OD_OK;
}

// TensorBoard reads the files with "tfevents" in their names, in the order of the names.
static od_status open_new_file(event_file *file, const char *folder) {
  enum { MAX_TRIES = 100000 };
  const long long now = time(NULL);
  for (int number = 0; file->descriptor < 0; number++) {
    const int length =
        snprintf(file->path, sizeof file->path, "%s/events.out.tfevents.%lld.opdock.%d.%05d",
                 folder, now, (int)getpid(), number);
    if (length < 0 || length >= PATH_MAX) return system_error(ENAMETOOLONG, "write in", folder);
    if (number == 0) OD_TRY(make_parents(file->path));
    file->descriptor = open(file->path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file->descriptor < 0 && (errno != EEXIST || number == MAX_TRIES)) {
      return system_error(errno, "make a file in", folder);
    }
  }
  return OD_OK;
}

od_status event_file_create(const char *folder, event_file **out_file) {
  static const char version[] = "brain.Event:2";
  event_file *file = calloc(1, sizeof *file);
  if (!file) return od_out_of_memory();
  file->lock = (od_lock)OD_LOCK_INIT;
  file->descriptor = -1;
  od_status status = open_new_file(file, folder);
  if (!status)
    status = event_file_write(file, 0, OD_PB_EVENT_FILE_VERSION,
                              (od_string){version, sizeof version - 1});
  if (!status) {
    *out_file = file;
    return OD_OK;
  }
  if (file->descriptor >= 0) unlink(file->path);
  event_file_destroy(file);
  return status;
}

void event_file_destroy(void *file) {
  event_file *self = file;
  if (!od_lock_is_abandoned(&self->lock) && self->descriptor >= 0) close(self->descriptor);
  free(self);
}

const char *event_file_path(const event_file *file) { return file->path; }

static void store_little_endian(char *target, uint64_t number, int size) {
  for (int i = 0; i < size; i++) target[i] = (char)(number >> 8 * i);
}

// Writes the checksum of some bytes right after them.
static void seal(char *bytes, uint64_t size) {
  store_little_endian(bytes + size, od_crc32c_mask(od_crc32c(0, bytes, size)), CHECKSUM_BYTES);
}

static od_status encode_record(od_wire_writer *record, int64_t step, uint32_t field,
                               od_string content) {
  static const char blank[HEADER_BYTES];
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  od_wire_append(record, blank, HEADER_BYTES);
  od_wire_put_number(record, OD_PB_EVENT_WALL_TIME, OD_WIRE_64,
                     od_wire_double_bits((double)now.tv_sec + (double)now.tv_nsec / 1e9));
  od_wire_put_nonzero(record, OD_PB_EVENT_STEP, OD_WIRE_VARINT, (uint64_t)step);
  od_wire_put_bytes(record, field, content);
  od_wire_append(record, blank, CHECKSUM_BYTES);
  od_string whole;
  OD_TRY(od_wire_finish(record, &whole));
  const uint64_t event_size = whole.size - HEADER_BYTES - CHECKSUM_BYTES;
  store_little_endian(record->data, event_size, LENGTH_BYTES);
  seal(record->data, LENGTH_BYTES);
  seal(record->data + HEADER_BYTES, event_size);
  return OD_OK;
}

static od_status require_open(const event_file *file) {
  if (file->descriptor >= 0) return OD_OK;
  return od_errorf(OD_FAILED_PRECONDITION, "the event file '%s' is closed", file->path);
}

// Readers stop at a partly written record, so the file is truncated to remove it. If that fails
// too, no more records may be written.
static od_status undo_write(event_file *file, off_t written, int number) {
  if (written && ftruncate(file->descriptor, lseek(file->descriptor, 0, SEEK_END) - written) != 0) {
    close(file->descriptor);
    file->descriptor = -1;
  }
  return system_error(number, "write", file->path);
}

// A forked child shares the file, so its end is asked of the operating system and not remembered.
static od_status append_record(event_file *file, const char *bytes, off_t size) {
  OD_TRY(require_open(file));
  for (off_t done = 0; done < size;) {
    const ssize_t written = write(file->descriptor, bytes + done, (size_t)(size - done));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return undo_write(file, done, written ? errno : ENOSPC);
    done += written;
  }
  return OD_OK;
}

static od_status lock_file(event_file *file) {
  return od_status_prefix(od_lock_acquire(&file->lock), "the event file '%s'", file->path);
}

od_status event_file_write(event_file *file, int64_t step, uint32_t field, od_string content) {
  od_wire_writer record = {0};
  od_status status = encode_record(&record, step, field, content);
  if (!status) status = lock_file(file);
  if (!status) {
    status = append_record(file, record.data, (off_t)record.size);
    od_lock_release(&file->lock);
  }
  free(record.data);
  return status;
}

static od_status synchronize(const event_file *file) {
  OD_TRY(require_open(file));
  return fdatasync(file->descriptor) == 0 ? OD_OK : system_error(errno, "flush", file->path);
}

od_status event_file_flush(event_file *file) {
  OD_TRY(lock_file(file));
  od_status status = synchronize(file);
  od_lock_release(&file->lock);
  return status;
}

od_status event_file_close(event_file *file) {
  od_status status = OD_OK;
  OD_TRY(lock_file(file));
  if (file->descriptor >= 0) {
    status = synchronize(file);
    if (close(file->descriptor) != 0 && !status) status = system_error(errno, "close", file->path);
    file->descriptor = -1;
  }
  od_lock_release(&file->lock);
  return status;
}
