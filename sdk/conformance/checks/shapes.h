// Preparing a step's op, and holding its shape function to account.
#ifndef SDK_CONFORMANCE_CHECKS_SHAPES_H_
#define SDK_CONFORMANCE_CHECKS_SHAPES_H_

#include "sdk/conformance/cases/case.h"

// What a Create_fn or a shape function is told of an input.
typedef enum knowledge { KNOWS_SHAPE, KNOWS_VALUE, KNOWS_RANK, KNOWS_DTYPE } knowledge;

// Describes each of the step's inputs, which are `tensors`, to this extent.
void specify_inputs(const step *call, const od_tensor *const *tensors, knowledge known,
                    od_tensor_spec *out_specs);

// A null label gets the usual kernels, and may fall back to the CPU.
od_status prepare_step(od_context *context, const step *call, const char *label, od_stream *stream,
                       const od_tensor_spec *specs, od_prepared **out_prepared);

// Runs a prepared op, and waits for any error that its device defers.
od_status run_and_wait(od_prepared *prepared, od_stream *stream, const od_tensor *const *inputs,
                       od_tensor **outputs);

// Runs the shape function alone, on all that can be known. The result has the outputs' specs.
od_status infer_outputs(const rig *setup, const step *call, const od_tensor *const *tensors,
                        od_prepared **out_inferred);

// Whether the outputs would be too many or too large to try.
bool outputs_are_excessive(const test_case *c, const od_prepared *inferred);

// Tells the shape function less and less. It must accept that, and never contradict `outputs`.
void check_partial_shapes(const rig *setup, const step *call, const od_tensor *const *tensors,
                          const od_shape *outputs);

// The inputs of a case's first step, which are all its own tensors.
void first_inputs(const test_case *c, const od_tensor **out_tensors);

// Replaces each mutable input with a copy in host memory, so that a call leaves the case as it is.
// It also puts the copies, which the caller releases, in `out_copies`, and returns their number.
int copy_mutable_inputs(const step *call, const od_tensor **inputs, od_tensor **out_copies);

#endif  // SDK_CONFORMANCE_CHECKS_SHAPES_H_
