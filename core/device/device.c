#include "core/device/device.h"

#include "core/base/boundary.h"
#include "core/base/exit_watch.h"
#include "core/base/float_mode.h"
#include "core/device/request.h"

enum { LONGEST_KIND = 32, DEFAULT_ALIGNMENT = 256, LARGEST_ALIGNMENT = 1 << 20 };

typedef struct fault {
  uint32_t number;
  od_code code;
  const char *message;
} fault;

static const char *missing_callback(const od_device_def *def) {
#define REQUIRE(callback) \
  if (!def->callback) return #callback
  REQUIRE(allocate);
  REQUIRE(free);
  REQUIRE(stream_create);
  REQUIRE(stream_destroy);
  REQUIRE(upload);
  REQUIRE(copy);
  REQUIRE(zero);
  REQUIRE(download);
  REQUIRE(synchronize);
  REQUIRE(event_record);
  REQUIRE(event_query);
  REQUIRE(event_synchronize);
  REQUIRE(stream_wait);
  REQUIRE(event_destroy);
#undef REQUIRE
  return NULL;
}

static od_status check_def(const od_device_def *def) {
  const char *kind = def->kind ? def->kind : "";
  const size_t length = strspn(kind, "abcdefghijklmnopqrstuvwxyz0123456789_");
  if (!length || kind[length] || length > LONGEST_KIND || strcmp(kind, OD_DEVICE_CPU) == 0) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "'%s' cannot be a kind of device: use up to %d lower-case letters, digits and "
                     "underscores, other than 'cpu'",
                     kind, LONGEST_KIND);
  }
  const char *missing = missing_callback(def);
  if (missing) return od_errorf(OD_INVALID_ARGUMENT, "device '%s' has no `%s`", kind, missing);
  if (def->alignment & (def->alignment - 1) || def->alignment > LARGEST_ALIGNMENT) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "the alignment of device '%s' is not a power of two up to 2^20", kind);
  }
  return OD_OK;
}

od_status device_create(const od_device_def *given, owner *registrant, device **out_device) {
  od_device_def def;
  OD_TRY(READ_SIZED(od_device_def, &def, given));
  od_status status = check_def(&def);
  device *self = status ? NULL : calloc(1, sizeof *self);
  if (!self) {
    owner_clean_up(registrant, def.release, def.user_data);
    return status ? status : od_out_of_memory();
  }
  if (!def.alignment) def.alignment = DEFAULT_ALIGNMENT;
  self->def = def;
  self->owner = owner_retain(registrant);
  atomic_init(&self->references, 1);
  self->visible = (od_device){.struct_size = sizeof(od_device),
                              .kind = arena_text(&self->memory, def.kind),
                              .name = self->name,
                              .description = arena_text(&self->memory, def.description),
                              .memory_bytes = def.memory_bytes};
  if (!self->visible.kind || !self->visible.description) {
    device_release(self);
    return od_out_of_memory();
  }
  *out_device = self;
  return OD_OK;
}

void device_set_index(device *self, int32_t index) {
  self->visible.index = index;
  (void)snprintf(self->name, sizeof self->name, "%s:%d", self->visible.kind, index);
}

void device_release(device *self) {
  if (!refcount_drop(&self->references) || exit_watch_has_fired() || device_is_inherited(self))
    return;
  owner_clean_up(self->owner, self->def.release, self->def.user_data);
  owner_release(self->owner);
  list_free(&self->faults);
  map_free(&self->faults_by_text);
  arena_free(&self->memory);
  free(self);
}

od_status device_check_process(const device *self) {
  if (!device_is_inherited(self)) return OD_OK;
  return od_errorf(OD_FAILED_PRECONDITION,
                   "%s was opened before this process was forked, and cannot be used in the child; "
                   "start the process with spawn, or open the device only after the fork",
                   self->name);
}

od_status device_open(device *self) {
  if (atomic_load(&self->is_open)) return device_check_process(self);
  OD_TRY(mutex_lock_briefly(&self->lock, self->name));
  od_status status = OD_OK;
  if (!atomic_load(&self->is_open)) {
    // The driver's libraries may change the floating-point mode as they load.
    const float_mode mode = float_mode_get();
    status = device_call(self, &(device_request){.kind = DEVICE_OPEN});
    float_mode_set(mode);
    if (self->owner->stays_mapped) exit_watch_arm();
    self->fork_generation = fork_generation();
    atomic_store(&self->is_open, !status);
  }
  mutex_unlock_briefly(&self->lock);
  return status;
}

// Finds or adds a fault. `key` is its code as one letter, followed by its message.
static od_status intern_fault(device *self, od_code code, const char *key, uint32_t *out_fault) {
  fault *entry = map_find(&self->faults_by_text, key);
  if (!entry) {
    entry = ARENA_NEW(&self->memory, fault, 1);
    const char *kept = arena_text(&self->memory, key);
    if (!entry || !kept) return od_out_of_memory();
    *entry = (fault){(uint32_t)self->faults.count + 1, code, kept + 1};
    OD_TRY(list_push(&self->faults, entry));
    OD_TRY(map_insert(&self->faults_by_text, kept, entry));
  }
  *out_fault = entry->number;
  return OD_OK;
}

od_status device_declare_fault(device *self, od_code code, const char *message,
                               uint32_t *out_fault) {
  OD_TRY(mutex_lock(&self->lock, self->name));
  arena temporary = {0};
  const char *key = arena_format(&temporary, "%c%s", 'A' + (code & 31), message);
  od_status status = key ? intern_fault(self, code, key, out_fault) : od_out_of_memory();
  mutex_unlock(&self->lock);
  arena_free(&temporary);
  return status;
}

od_status device_fault_error(device *self, uint32_t number) {
  if (!number) return OD_OK;
  OD_TRY(mutex_lock(&self->lock, self->name));
  const fault *entry = list_item_or_null(&self->faults, (int64_t)number - 1);
  mutex_unlock(&self->lock);
  if (entry) return od_errorf(entry->code, "%s", entry->message);
  return od_errorf(OD_INTERNAL, "%s: a kernel raised fault %u, which nobody declared", self->name,
                   number);
}
