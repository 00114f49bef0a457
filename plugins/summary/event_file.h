// An event file: Event messages, each in a record with a length and checksums. Any thread may call
// these functions.
#ifndef PLUGINS_SUMMARY_EVENT_FILE_H_
#define PLUGINS_SUMMARY_EVENT_FILE_H_

#include "opdock/types.h"

typedef struct event_file event_file;

// Creates the folder if it is missing, and a new file in it.
od_status event_file_create(const char *folder, event_file **out_file);

// It does not wait for the disk.
void event_file_destroy(void *file);

const char *event_file_path(const event_file *file);

// Writes an Event with `content` in the field `field`. The record reaches the operating system
// before this returns, so it survives a crash of the process. After a failure the file is
// unchanged, and can be written again.
od_status event_file_write(event_file *file, int64_t step, uint32_t field, od_string content);

// Waits until the disk has every record.
od_status event_file_flush(event_file *file);

// Flushes, too. Closing twice is allowed.
od_status event_file_close(event_file *file);

#endif  // PLUGINS_SUMMARY_EVENT_FILE_H_
