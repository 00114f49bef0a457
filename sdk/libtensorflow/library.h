// Loading TensorFlow's plugins, which register their ops and kernels while they load.
#ifndef SDK_LIBTENSORFLOW_LIBRARY_H_
#define SDK_LIBTENSORFLOW_LIBRARY_H_

#include "opdock/inspect.h"
#include "sdk/libtensorflow/status.h"

// Reports the outcome of a registration. An error also fails the load of the library that this
// thread is loading, if any, because plugins seldom check the status. `defined` is the new op, or
// null.
void report_registration(TF_Status *status, od_status outcome, const od_schema *defined);

#endif  // SDK_LIBTENSORFLOW_LIBRARY_H_
