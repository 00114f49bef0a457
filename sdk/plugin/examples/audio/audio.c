// TensorFlow's two ops for the front end of a speech model.
#include <opdock/plugin.h>

OD_PLUGIN("audio", "1.0.0");
