// The layout of XLA's foreign function interface, version 0.3, as far as the bridge uses it. Its
// numbers for codes are opdock's.
#ifndef SDK_FRAMEWORKS_JAX_XLA_API_H_
#define SDK_FRAMEWORKS_JAX_XLA_API_H_

#include <stddef.h>
#include <stdint.h>

enum { XLA_MAJOR_VERSION = 0, XLA_MINOR_VERSION = 3 };
enum { XLA_EXTENSION_METADATA = 1 };
enum { XLA_STAGE_INSTANTIATE = 0, XLA_STAGE_EXECUTE = 3 };
enum { XLA_ATTR_ARRAY = 1, XLA_ATTR_DICTIONARY = 2, XLA_ATTR_SCALAR = 3, XLA_ATTR_STRING = 4 };
enum { XLA_INT64 = 5, XLA_FLOAT64 = 12 };

typedef struct xla_header {
  size_t struct_size;
  struct xla_extension *extensions;
} xla_header;

typedef struct xla_version {
  xla_header header;
  int major;
  int minor;
} xla_version;

typedef struct xla_metadata {
  size_t struct_size;
  xla_version version;
  uint32_t traits;
  int64_t state_type;
} xla_metadata;

typedef struct xla_extension {
  size_t struct_size;
  int32_t type;
  struct xla_extension *next;
  xla_metadata *metadata;  // Only in one of that type.
} xla_extension;

typedef struct xla_buffer {
  xla_header header;
  int32_t dtype;
  void *data;
  int64_t rank;
  const int64_t *dims;
} xla_buffer;

typedef struct xla_buffers {
  xla_header header;
  int64_t count;
  const int32_t *types;
  const xla_buffer *const *items;
} xla_buffers;

typedef struct xla_string {
  const char *data;
  size_t size;
} xla_string;

typedef struct xla_array {
  int32_t dtype;
  size_t count;
  const void *data;
} xla_array;

typedef struct xla_scalar {
  int32_t dtype;
  const void *data;
} xla_scalar;

// Sorted by name. It is also the value of an attribute that is a dictionary.
typedef struct xla_attrs {
  xla_header header;
  int64_t count;
  const int32_t *types;
  const xla_string *const *names;
  const void *const *values;
} xla_attrs;

typedef struct xla_error_request {
  xla_header header;
  const char *message;
  int32_t code;
} xla_error_request;

typedef struct xla_stream_request {
  xla_header header;
  void *context;
  void *stream;
} xla_stream_request;

typedef struct xla_device_request {
  xla_header header;
  void *context;
  int32_t ordinal;
} xla_device_request;

typedef struct xla_type_info {
  xla_header header;
  void (*destroy)(void *object);
} xla_type_info;

// Sets or gets what one custom call of one executable keeps.
typedef struct xla_state_request {
  xla_header header;
  void *context;
  int32_t stage;
  int64_t *type;
  void *state;
} xla_state_request;

// Each function returns an error, or null.
typedef struct xla_api {
  xla_header header;
  xla_version version;
  const void *internal;
  void *(*create_error)(xla_error_request *request);
  void *before_stream[3];
  void *(*get_stream)(xla_stream_request *request);
  void *before_state[2];
  void *(*set_state)(xla_state_request *request);
  void *(*get_state)(xla_state_request *request);
  void *before_device[8];
  void *(*get_device)(xla_device_request *request);
} xla_api;

typedef struct xla_frame {
  xla_header header;
  const xla_api *api;
  void *context;
  int32_t stage;
  xla_buffers arguments;
  xla_buffers results;
  xla_attrs attrs;
} xla_frame;

#endif  // SDK_FRAMEWORKS_JAX_XLA_API_H_
