// TensorFlow's summary ops, and a writer of the event files that TensorBoard reads.
#include "opdock/plugin.h"

OD_PLUGIN("summary", OD_RELEASE);
