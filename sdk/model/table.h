// The sorted table, in LevelDB's format, that is the index of a checkpoint.
#ifndef SDK_MODEL_TABLE_H_
#define SDK_MODEL_TABLE_H_

#include "sdk/model/proto_map.h"

// Verifies every block's checksum. The values point into `file`.
OD_MUST_USE od_status table_read(arena *memory, od_string file, sorted_map *out_map);

// Takes a varint from the start of `rest`. False if there is none.
bool take_varint(od_string *rest, uint64_t *out_number);

#endif  // SDK_MODEL_TABLE_H_
