#include "plugins/summary/tagging.h"

#include "opdock/sdk/proto_fields.h"
#include "plugins/summary/messages.h"

// The length of the UTF-8 character that `bytes` starts with; zero if it starts with none.
static uint64_t character_size(const unsigned char *bytes, uint64_t left) {
  static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
  if (bytes[0] < 0x80) return 1;
  const uint64_t size = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
  if (bytes[0] < 0xc0 || bytes[0] > 0xf7 || size > left) return 0;
  uint32_t code = bytes[0] & 0x7fu >> size;
  for (uint64_t i = 1; i < size; i++) {
    if ((bytes[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (bytes[i] & 0x3fu);
  }
  return code < lowest[size] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : size;
}

// TensorBoard stops reading a file when it meets a text field that is not UTF-8.
static od_status require_text(od_string text, const char *what) {
  for (uint64_t at = 0, size; at < text.size; at += size) {
    size = character_size((const unsigned char *)text.data + at, text.size - at);
    if (!size)
      return od_errorf(OD_INVALID_ARGUMENT, "the %s '%.*s' is not UTF-8", what, shown_size(text),
                       text.data);
  }
  return OD_OK;
}

static const od_string *find_note(const od_tensor *notes, od_string node_name) {
  static const od_string blank[NOTE_COLUMNS] = {{"", 0}, {"", 0}, {"", 0}, {"", 0}};
  const od_string *row = notes->data;
  for (int64_t i = 0; i < notes->dims[0]; i++, row += NOTE_COLUMNS) {
    const od_string name = row[NOTE_NODE_NAME];
    if (name.size == node_name.size && memcmp(name.data, node_name.data, name.size) == 0)
      return row;
  }
  return blank;
}

// The page of TensorBoard that can show the tensor, or null.
static const char *dashboard_for(od_string tensor) {
  const uint64_t dtype = od_wire_find(tensor, OD_PB_TENSOR_DTYPE).number;
  if (dtype == OD_STRING) return "text";
  const bool is_scalar = !od_wire_find(tensor, OD_PB_TENSOR_TENSOR_SHAPE).bytes.size;
  return is_scalar && (dtype == OD_FLOAT32 || dtype == OD_FLOAT64) ? "scalars" : NULL;
}

static od_status put_metadata(od_wire_writer *writer, od_string tensor, const od_string *note) {
  OD_TRY(require_text(note[NOTE_DISPLAY_NAME], "display name"));
  OD_TRY(require_text(note[NOTE_DESCRIPTION], "description"));
  const uint64_t metadata = od_wire_begin(writer, OD_PB_SUMMARY_VALUE_METADATA);
  const char *dashboard = dashboard_for(tensor);
  if (dashboard) {
    const uint64_t plugin = od_wire_begin(writer, OD_PB_SUMMARY_METADATA_PLUGIN_DATA);
    od_wire_put_text(writer, OD_PB_PLUGIN_DATA_PLUGIN_NAME, dashboard);
    od_wire_end(writer, plugin);
  }
  od_wire_put_nonempty(writer, OD_PB_SUMMARY_METADATA_DISPLAY_NAME, note[NOTE_DISPLAY_NAME]);
  od_wire_put_nonempty(writer, OD_PB_SUMMARY_METADATA_SUMMARY_DESCRIPTION, note[NOTE_DESCRIPTION]);
  od_wire_end(writer, metadata);
  return OD_OK;
}

// Checks the metadata that a value already has, as those of TensorSummaryV2 do.
static od_status check_metadata(od_string metadata) {
  const od_string plugin = od_wire_find(metadata, OD_PB_SUMMARY_METADATA_PLUGIN_DATA).bytes;
  OD_TRY(require_text(od_wire_find(plugin, OD_PB_PLUGIN_DATA_PLUGIN_NAME).bytes, "plugin name"));
  OD_TRY(require_text(od_wire_find(metadata, OD_PB_SUMMARY_METADATA_DISPLAY_NAME).bytes,
                      "display name"));
  return require_text(od_wire_find(metadata, OD_PB_SUMMARY_METADATA_SUMMARY_DESCRIPTION).bytes,
                      "description");
}

static od_status copy_value(od_wire_writer *writer, od_string value, const od_tensor *notes) {
  const od_string tag = od_wire_find(value, OD_PB_SUMMARY_VALUE_TAG).bytes;
  const od_string node_name = od_wire_find(value, OD_PB_SUMMARY_VALUE_NODE_NAME).bytes;
  OD_TRY(require_text(tag, "tag"));
  OD_TRY(require_text(node_name, "node name"));
  OD_TRY(check_metadata(od_wire_find(value, OD_PB_SUMMARY_VALUE_METADATA).bytes));
  od_wire_append(writer, value.data, value.size);
  if (tag.size || !node_name.size) return OD_OK;
  const od_string *note = find_note(notes, node_name);
  OD_TRY(require_text(note[NOTE_TAG], "tag"));
  od_wire_put_bytes(writer, OD_PB_SUMMARY_VALUE_TAG,
                    note[NOTE_TAG].size ? note[NOTE_TAG] : node_name);
  return put_metadata(writer, od_wire_find(value, OD_PB_SUMMARY_VALUE_TENSOR).bytes, note);
}

od_status copy_with_tags(od_wire_writer *writer, od_string summary, const od_tensor *notes) {
  OD_TRY(check_summary(summary));
  for (od_wire_reader value = od_wire_open(summary);
       od_wire_next_of(&value, OD_PB_SUMMARY_VALUE);) {
    const uint64_t copy = od_wire_begin(writer, OD_PB_SUMMARY_VALUE);
    OD_TRY(copy_value(writer, value.bytes, notes));
    od_wire_end(writer, copy);
  }
  return OD_OK;
}
