#include "sdk/model/table.h"

#include "opdock/sdk/crc32c.h"

#define TABLE_MAGIC UINT64_C(0xdb4775248b80fb57)

enum { FOOTER_BYTES = 48, TRAILER_BYTES = 5, UNCOMPRESSED = 0 };

// Keys are prefix-compressed, so a small file could expand to a huge size.
enum { MAX_KEY_BYTES = 256 << 20 };

static od_status damaged(const char *what) {
  return od_errorf(OD_DATA_LOSS, "it is damaged: %s", what);
}

bool take_varint(od_string *rest, uint64_t *out_number) {
  *out_number = 0;
  for (unsigned shift = 0; shift < 64 && rest->size; shift += 7) {
    const uint8_t byte = (uint8_t)*rest->data++;
    rest->size--;
    *out_number |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

static uint32_t word_at(const char *bytes) {
  uint32_t word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

// The entries of the block that the handle leads to, which lies within `area`.
static od_status open_block(od_string file, od_string area, od_string *handle,
                            od_string *out_entries) {
  uint64_t offset, size;
  const uint64_t first = (uint64_t)(area.data - file.data), end = first + area.size;
  if (!take_varint(handle, &offset) || !take_varint(handle, &size) || offset < first ||
      offset > end || size > end - offset || end - offset - size < TRAILER_BYTES ||
      size < sizeof(uint32_t)) {
    return damaged("a block is out of place");
  }
  const char *block = file.data + offset;
  if (od_crc32c_mask(od_crc32c(0, block, size + 1)) != word_at(block + size + 1)) {
    return damaged("a block's checksum is wrong");
  }
  if (block[size] != UNCOMPRESSED) return od_errorf(OD_UNIMPLEMENTED, "it is compressed");
  const uint64_t restart_bytes =
      ((uint64_t)word_at(block + size - sizeof(uint32_t)) + 1) * sizeof(uint32_t);
  if (restart_bytes > size) return damaged("a block is too short");
  *out_entries = (od_string){block, size - restart_bytes};
  return OD_OK;
}

typedef struct block_entry {
  uint64_t shared;  // Bytes in common with the previous key.
  od_string rest_of_key;
  od_string value;
} block_entry;

static od_status take_entry(od_string *rest, block_entry *out) {
  uint64_t key_size, value_size;
  if (!take_varint(rest, &out->shared) || !take_varint(rest, &key_size) ||
      !take_varint(rest, &value_size) || key_size > rest->size ||
      value_size > rest->size - key_size) {
    return damaged("an entry is cut short");
  }
  out->rest_of_key = (od_string){rest->data, key_size};
  out->value = (od_string){rest->data + key_size, value_size};
  *rest = (od_string){rest->data + key_size + value_size, rest->size - key_size - value_size};
  return OD_OK;
}

// Collects the entries. Until `keys` and the map's entries are allocated, it only counts them.
typedef struct collector {
  sorted_map map;
  char *keys;
  uint64_t key_bytes;
} collector;

static od_status collect_block(collector *self, od_string entries) {
  for (uint64_t previous_size = 0; entries.size; self->map.count++) {
    block_entry entry;
    OD_TRY(take_entry(&entries, &entry));
    if (entry.shared > previous_size) return damaged("a key shares more than there is");
    const uint64_t size = entry.shared + entry.rest_of_key.size;
    if (size > MAX_KEY_BYTES - self->key_bytes) {
      return od_errorf(OD_RESOURCE_EXHAUSTED, "its keys pass the limit of %d bytes", MAX_KEY_BYTES);
    }
    if (self->keys) {
      char *key = self->keys + self->key_bytes;
      memcpy(key, key - previous_size, entry.shared);
      memcpy(key + entry.shared, entry.rest_of_key.data, entry.rest_of_key.size);
      self->map.entries[self->map.count] = (map_entry){{key, size}, entry.value};
    }
    self->key_bytes += previous_size = size;
  }
  return OD_OK;
}

static od_status collect(collector *self, od_string file, od_string index) {
  // Each block lies after the one before it, so none is read twice.
  for (od_string unread = file; index.size;) {
    block_entry pointer;
    od_string entries;
    OD_TRY(take_entry(&index, &pointer));
    OD_TRY(open_block(file, unread, &pointer.value, &entries));
    OD_TRY(collect_block(self, entries));
    unread.data = entries.data + entries.size + 1;
    unread.size = (uint64_t)(file.data + file.size - unread.data);
  }
  return OD_OK;
}

od_status table_read(arena *memory, od_string file, sorted_map *out_map) {
  uint64_t magic = 0;
  if (file.size >= FOOTER_BYTES) memcpy(&magic, file.data + file.size - sizeof magic, sizeof magic);
  if (magic != TABLE_MAGIC)
    return od_errorf(OD_DATA_LOSS, "it is cut short, or is not a checkpoint's index");
  od_string footer = {file.data + file.size - FOOTER_BYTES, FOOTER_BYTES};
  od_string metadata, index;
  OD_TRY(open_block(file, file, &footer, &metadata));
  OD_TRY(open_block(file, file, &footer, &index));
  collector counted = {0};
  OD_TRY(collect(&counted, file, index));
  collector filled = {.map.entries = arena_array(memory, counted.map.count, sizeof(map_entry)),
                      .keys = arena_array(memory, (int64_t)counted.key_bytes, 1)};
  if (!filled.map.entries || !filled.keys) return od_out_of_memory();
  OD_TRY(collect(&filled, file, index));
  *out_map = filled.map;
  return OD_OK;
}
