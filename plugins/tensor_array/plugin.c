// TensorFlow's two containers of tensors: the TensorArray, a resource, and the TensorList, a value.
#include "opdock/plugin.h"

OD_PLUGIN("tensor_array", OD_RELEASE);
