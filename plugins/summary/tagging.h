// TensorSummary's values have a node's name and no tag, so TensorBoard would not show them.
#ifndef PLUGINS_SUMMARY_TAGGING_H_
#define PLUGINS_SUMMARY_TAGGING_H_

#include "opdock/sdk/wire_writer.h"

// The columns of a table of notes, which is a matrix of strings.
enum { NOTE_NODE_NAME, NOTE_TAG, NOTE_DISPLAY_NAME, NOTE_DESCRIPTION, NOTE_COLUMNS };

// Copies a Summary, and gives each such value a tag and metadata from its node's row of `notes`.
// Without a row, or a tag in it, the tag is the node's name.
od_status copy_with_tags(od_wire_writer *writer, od_string summary, const od_tensor *notes);

#endif  // PLUGINS_SUMMARY_TAGGING_H_
