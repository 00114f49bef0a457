#include "sdk/conformance/checks/repeated.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "sdk/common/clock.h"
#include "sdk/conformance/checks/compare.h"

enum { LEAST_CHUNK_BYTES = 1 << 20, REHEARSAL_ELEMENTS = 1 << 22, POISON = 0xa5 };

static const int64_t wanted_elements = (int64_t)1 << 31;

// The first axis that is longer than one, if that is the repeated one; otherwise -1.
static int64_t repeated_axis(const od_tensor *tensor) {
  if (!tensor || !tensor->count || !dtype_is_plain(tensor->dtype) ||
      od_dtype_is_packed(tensor->dtype))
    return -1;
  int64_t axis = 0;
  while (axis < tensor->rank && tensor->dims[axis] == 1) axis++;
  return axis < tensor->rank && tensor->dims[axis] == REPEATED_SIZE ? axis : -1;
}

static od_dims repeated_shape(const od_tensor *small, int64_t repeats) {
  od_dims shape;
  must(od_dims_from_shape(od_tensor_shape(small), &shape));
  shape.dims[repeated_axis(small)] *= repeats;
  return shape;
}

static void *mapped(void *address, size_t bytes, int protection, int flags, int file) {
  void *memory = mmap(address, bytes, protection, flags | MAP_NORESERVE, file, 0);
  if (memory == MAP_FAILED)
    job_fail(CHECK_LARGE, "the runner cannot map memory: %s", strerror(errno));
  return memory;
}

// A file of `small` over and over, or of poison for an output.
static int chunk_file(const od_tensor *small, bool is_output, size_t bytes) {
  const int file = memfd_create("chunk", MFD_CLOEXEC);
  if (file < 0 || ftruncate(file, (off_t)bytes) != 0) {
    job_fail(CHECK_LARGE, "the runner cannot make a file in memory: %s", strerror(errno));
  }
  char *memory =
      memset(mapped(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file), POISON, bytes);
  for (size_t at = 0; !is_output && at < bytes; at += od_tensor_bytes(small)) {
    memcpy(memory + at, small->data, od_tensor_bytes(small));
  }
  munmap(memory, bytes);
  return file;
}

typedef struct mapping {
  char *memory;
  size_t bytes;
} mapping;

static void unmap(void *untyped) {
  mapping *self = untyped;
  munmap(self->memory, self->bytes);
  free(self);
}

// One chunk of memory is mapped many times. Only the two ends keep what is written to them.
static od_tensor *repeat_on_host(const od_tensor *small, od_shape shape, bool is_output) {
  size_t chunk = od_tensor_bytes(small);
  while (chunk % (size_t)getpagesize() || chunk < LEAST_CHUNK_BYTES) chunk *= 2;
  const size_t chunks =
      od_dtype_bytes(small->dtype, od_shape_product(shape, 0, shape.rank)) / chunk + 1;
  mapping *whole = must_allocate(1, sizeof *whole);
  whole->bytes = chunks * chunk;
  whole->memory = mapped(NULL, whole->bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  const int ends = chunk_file(small, is_output, chunk),
            middle = chunk_file(small, is_output, chunk);
  for (size_t i = 0; i < chunks; i++) {
    const bool is_end = i == 0 || i + 2 >= chunks;
    mapped(whole->memory + i * chunk, chunk, PROT_READ | PROT_WRITE,
           MAP_FIXED | MAP_POPULATE | (is_end ? MAP_PRIVATE : MAP_SHARED), is_end ? ends : middle);
  }
  close(ends);
  close(middle);
  od_tensor *tensor;
  must(od_tensor_borrow(&(od_borrowed){.struct_size = sizeof(od_borrowed),
                                       .dtype = small->dtype,
                                       .shape = shape,
                                       .data = whole->memory,
                                       .release = unmap,
                                       .user_data = whole},
                        &tensor));
  return tensor;
}

static od_status repeat(const od_tensor *small, int64_t repeats, od_stream *stream, bool is_output,
                        od_tensor **out) {
  const od_dims shape = repeated_shape(small, repeats);
  if (!stream) {
    *out = repeat_on_host(small, od_dims_shape(&shape), is_output);
    return OD_OK;
  }
  OD_TRY(od_tensor_allocate(stream, small->dtype, od_dims_shape(&shape), out));
  if (is_output) return od_tensor_zero(*out);
  OD_TRY(od_tensor_copy_elements(*out, 0, small, 0, small->count));
  for (int64_t done = small->count; done < (*out)->count; done *= 2) {
    const int64_t left = (*out)->count - done;
    OD_TRY(od_tensor_copy_elements(*out, done, *out, 0, left < done ? left : done));
  }
  return OD_OK;
}

typedef struct repetition {
  const test_case *c;
  const outcome *small;
  int64_t repeats;
  od_tensor *inputs[MAX_TENSORS];
  od_tensor *results[2 * MAX_TENSORS];
  od_prepared *prepared;
  int64_t nanoseconds;
} repetition;

static od_status prepare(repetition *self) {
  const step *call = self->c->steps[0];
  const rig *setup = self->c->rig;
  od_tensor_spec specs[MAX_TENSORS];
  for (int i = 0; i < call->input_count; i++) {
    const od_tensor *small = call->inputs[i].tensor;
    if (repeated_axis(small) >= 0) {
      OD_TRY(repeat(small, self->repeats, setup->stream, false, &self->inputs[i]));
    } else if (small) {
      self->inputs[i] = tensor_copy_to_host(small);
    }
    specs[i] = od_spec_like(self->inputs[i]);
    const bool is_constant =
        small && repeated_axis(small) < 0 && !step_input_has(call, i, OD_ARG_MUTABLE);
    if (is_constant && dtype_is_integer(small->dtype)) specs[i].value = self->inputs[i];
  }
  return prepare_step(setup->context, call, LABEL_SUBJECT, setup->stream, specs, &self->prepared);
}

static od_status run_repeated(repetition *self) {
  const step *call = self->c->steps[0];
  OD_TRY(prepare(self));
  int64_t count = 0;
  for (; count < od_prepared_output_count(self->prepared); count++) {
    const od_tensor *small = self->small->outputs[0][count];
    const od_shape shape = od_prepared_output(self->prepared, count).shape;
    const od_dims wanted =
        repeated_axis(small) < 0 ? (od_dims){0} : repeated_shape(small, self->repeats);
    if (!od_shape_is_known(shape) ||
        (wanted.rank && !od_shapes_compatible(shape, od_dims_shape(&wanted)))) {
      return od_errorf(OD_UNIMPLEMENTED, "an output does not grow with the inputs");
    }
    if (wanted.rank)
      OD_TRY(repeat(small, self->repeats, self->c->rig->stream, true, &self->results[count]));
  }
  for (int i = 0; i < call->input_count; i++) {
    if (step_input_has(call, i, OD_ARG_MUTABLE))
      self->results[count++] = self->inputs[i] ? od_tensor_retain(self->inputs[i]) : NULL;
  }
  proxy = (proxy_behaviour){.loops = LOOP_REAL};
  const int64_t start = now_ns();
  od_status status = run_and_wait(self->prepared, self->c->rig->stream,
                                  (const od_tensor *const *)self->inputs, self->results);
  self->nanoseconds = now_ns() - start;
  return status;
}

// Compares the first and the last repeat. It is telling if there was a result to compare.
static comparison compare_ends(const repetition *self) {
  comparison result = {0};
  for (int i = 0; i < MAX_TENSORS; i++) {
    const od_tensor *small = self->small->outputs[0][i];
    for (int is_last = 1; repeated_axis(small) >= 0 && is_last >= 0; is_last--) {
      od_tensor *view;
      must(od_tensor_view(self->results[i], is_last * (self->repeats - 1) * small->count,
                          od_tensor_shape(small), &view));
      od_tensor *got = tensor_copy_to_host(view);
      compare_tensors(self->c, got, small, BOTH_ROUNDED, 0, i, &result);
      od_tensor_release(got);
      od_tensor_release(view);
    }
  }
  return result;
}

static od_status try_repeats(const test_case *c, const outcome *small, int64_t repeats,
                             comparison *out_result, int64_t *out_nanoseconds) {
  repetition self = {.c = c, .small = small, .repeats = repeats};
  od_status status = run_repeated(&self);
  *out_result = status ? (comparison){0} : compare_ends(&self);
  *out_nanoseconds = self.nanoseconds;
  od_prepared_release(self.prepared);
  for (int i = 0; i < MAX_TENSORS; i++) od_tensor_release(self.inputs[i]);
  for (int i = 0; i < 2 * MAX_TENSORS; i++) od_tensor_release(self.results[i]);
  return status;
}

static int64_t largest_repeated(const test_case *c, const outcome *small) {
  int64_t largest = 0;
  for (int i = 0; i < 2 * MAX_TENSORS; i++) {
    const od_tensor *tensor = i % 2 ? small->outputs[0][i / 2] : c->steps[0]->inputs[i / 2].tensor;
    if (repeated_axis(tensor) >= 0 && tensor->count > largest) largest = tensor->count;
  }
  return largest;
}

// A kernel that copies its input then gets an error, rather than have the system kill a process.
static void limit_private_memory(void) {
  const rlim_t bytes = (rlim_t)sysconf(_SC_PHYS_PAGES) * (rlim_t)getpagesize() / 4;
  struct rlimit limit;
  if (current_job->may_print || getrlimit(RLIMIT_DATA, &limit) != 0 || limit.rlim_cur <= bytes)
    return;
  limit.rlim_cur = bytes;
  setrlimit(RLIMIT_DATA, &limit);
}

bool check_repeated(const test_case *c, const outcome *small) {
  const int64_t elements = case_is_pure(c) ? largest_repeated(c, small) : 0;
  if (!elements || c->rig->entry->flags & OD_KERNEL_SETS_OUTPUTS) return false;
  comparison result;
  int64_t nanoseconds;
  const int64_t few = 2 + REHEARSAL_ELEMENTS / elements, many = 3 + wanted_elements / elements;
  job_enter(CHECK_CRASH, "with its inputs repeated");
  for (int64_t repeats = 2; repeats; repeats = repeats == few ? 0 : few) {
    od_status status = try_repeats(c, small, repeats, &result, &nanoseconds);
    od_status_free(status);
    if (status || result.differs || !result.is_telling) return false;
  }
  const double expected_ns = (double)nanoseconds * (double)many / (double)few;
  if (expected_ns > (double)c->rig->settings->time_limit_ns * LONG_STEP_FACTOR / 4) return false;

  char activity[96];
  snprintf(activity, sizeof activity, "with its inputs repeated %lld times, for %lld elements",
           (long long)many, (long long)many * elements);
  current_job->is_long_step = true;
  job_enter(CHECK_LARGE, activity);
  limit_private_memory();
  od_status status = try_repeats(c, small, many, &result, &nanoseconds);
  current_job->is_long_step = false;
  if (result.differs) job_fail(CHECK_LARGE, "within one repeat, %s", result.text);
  // A kernel may refuse such a size, as long as it says so.
  if (od_status_code(status) == OD_INTERNAL) must(status);
  if (status) job_note("It did not take 2^31 elements: %s", status->message);
  od_status_free(status);
  return true;
}
